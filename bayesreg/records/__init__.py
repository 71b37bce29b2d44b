"""The values that results are made of, in the user's units."""
