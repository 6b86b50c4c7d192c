"""What every other part is made of: JSON, names, fingerprints, errors and the envelope."""
