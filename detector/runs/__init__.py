"""The run folder, and what identifies its contents."""
