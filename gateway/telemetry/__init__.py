"""Metrics, traces and logs. None of them holds an argument, a result or a secret."""
