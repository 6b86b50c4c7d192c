"""What an upstream's reply means for a call, and when to send again."""
