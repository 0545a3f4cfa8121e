"""Scripts that measure speed and accuracy. Their figures are in docs/results.md."""
