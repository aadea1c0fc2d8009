"""Searches against an SLO: for a fleet, for its most traffic, and for a rollout plan."""
