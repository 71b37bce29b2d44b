"""What a model returns: the mode, the posterior, and the comparison of the two. All in the user's units."""
