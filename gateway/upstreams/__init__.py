"""Send a request once and report the raw facts. `policies.failures` says what they mean."""
