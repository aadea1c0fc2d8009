"""Per-request records become metrics, miss causes and SLO verdicts."""
