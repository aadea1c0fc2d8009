"""Does caching pay? Four loads, each with caching on and off, against a budget."""
