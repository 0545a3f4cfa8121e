"""What a user can set: a run's configuration and the commands' shared flags."""
