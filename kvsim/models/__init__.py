"""Facts and formulas: GPUs, engine defaults, step cost and profiles."""
