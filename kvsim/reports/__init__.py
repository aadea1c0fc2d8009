"""Results become tables, plots and files."""
