"""The open-world loop: group what the detector does not know, name it, and teach it."""
