"""Approving in Slack: the connection, the clicks, and whom each Slack user stands for."""
