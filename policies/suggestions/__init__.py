"""Settings proposed from a project's own history, each with its evidence."""
