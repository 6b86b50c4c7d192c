"""Changes to a project, each audited in its own transaction."""
