"""What the quick recipe composes around the papers' models."""
