"""One trainer for every method and recipe."""
