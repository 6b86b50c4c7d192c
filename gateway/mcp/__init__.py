"""The MCP door. No rule lives here."""
