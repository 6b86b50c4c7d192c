"""HTTP as it comes in and goes out, for every door."""
