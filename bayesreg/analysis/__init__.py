"""What is worked out from a fit: predictions, effects, checks and the like. Functions of records or of arrays."""
