"""Arrivals, routing and the lives of replicas, on SimPy."""
