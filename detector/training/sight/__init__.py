"""Fitting the seen concepts: from a teacher, or from a few points, and with no part labels."""
