"""Whether a model describes its rows, and whether its prior misleads."""
