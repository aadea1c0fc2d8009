"""Fitted sharing: the links between prompts that a fit gives to a trace of lengths."""
