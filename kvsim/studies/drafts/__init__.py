"""A first scenario from the files that a user has."""
