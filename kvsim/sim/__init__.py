"""The simulation: caches, engines, the fleet and its results."""
