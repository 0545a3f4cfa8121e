"""What both stages share: the error type, command conventions and safe file handling."""
