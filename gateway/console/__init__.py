"""The console: pages for the people who oversee agents."""
