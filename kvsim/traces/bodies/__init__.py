"""Logs that hold request bodies. Their text is used here, and nothing of it leaves."""
