"""The built-in sample of generated scenes."""
