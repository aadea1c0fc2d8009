"""Benchmark results become a cost profile, and are compared with what it predicts."""
