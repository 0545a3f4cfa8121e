"""Concepts that are seen on an object: where they are, whose they are, and what they decide."""
