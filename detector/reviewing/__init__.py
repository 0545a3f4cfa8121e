"""The review page: its server, and what each action does to a discovery's files."""
