"""One transaction of the group commit. Start at `batch`."""
