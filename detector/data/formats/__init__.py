"""A reader for each label format, and how a folder's layout is recognised."""
