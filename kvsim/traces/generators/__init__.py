"""Traffic from a description."""
