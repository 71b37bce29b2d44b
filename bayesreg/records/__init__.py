"""What a mode, a posterior and a path are, as frozen values in the user's units. ``analysis`` works from them."""
