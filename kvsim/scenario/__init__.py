"""The typed input, its loading, and the error type."""
