"""Talking to an MCP server.

The SDK's client cannot say whether a request left, loses HTTP statuses and rounds numbers, and a
write's guarantees need all three. So the gateway has this small client of its own.
"""
