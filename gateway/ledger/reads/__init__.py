"""Reading the ledger for people and hosts. Nothing here takes a lock."""
