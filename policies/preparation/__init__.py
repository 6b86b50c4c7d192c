"""What a call means, as far as that can be known without the ledger."""
