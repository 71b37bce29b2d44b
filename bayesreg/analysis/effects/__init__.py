"""What each of the user's own columns does to the prediction."""
