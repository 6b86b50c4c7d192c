"""What happens to a call and its run. Start at `table`."""
