"""A trained run at work: from an image to explained boxes."""
