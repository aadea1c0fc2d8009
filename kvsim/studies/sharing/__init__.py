"""Fitting what prompts share, and carrying the range of fits into other studies."""
