"""KV memory, as each engine manages it."""
