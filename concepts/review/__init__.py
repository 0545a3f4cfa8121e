"""Reading vocabularies: as text, as a page, as a difference, and against a table."""
