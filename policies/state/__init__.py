"""What the ledger keeps: data, with no decisions."""
