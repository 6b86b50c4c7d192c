"""The running gateway: its doors, the path of a call, and the ledger."""
