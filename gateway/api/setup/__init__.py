"""Routes for setting a project up."""
