"""The parts of `kvsim bill`."""
