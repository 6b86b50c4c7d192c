"""What people configure: tiers, tools and policy."""
