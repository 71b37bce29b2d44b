"""A model restated for the algorithms."""
