"""What is worked out from a fit for its user: effects, checks and the like. Arrays in and out."""
