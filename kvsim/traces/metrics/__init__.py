"""The Prometheus metrics of a fleet become steps of counts and histograms, and then traffic."""
