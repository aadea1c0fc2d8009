"""Kubernetes manifests: what they say about a fleet, and a rollout plan as a patch for them."""
