"""A grid of scenarios, each computed in a process of its own, here or on a Dask cluster."""
