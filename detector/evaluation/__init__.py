"""Open-world metrics."""
