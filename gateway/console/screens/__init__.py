"""The console's pages, each with its routes."""
