"""What an upstream's reply means for the call."""

from policies.failures.classification import classify
from policies.failures.reply import TELLING_HEADERS, Fault, Reply

__all__ = ["TELLING_HEADERS", "Fault", "Reply", "classify"]
