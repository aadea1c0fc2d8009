"""The prompt caches of hosted APIs, which have rules and prices but no latency model."""
