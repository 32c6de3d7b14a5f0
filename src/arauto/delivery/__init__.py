"""The scheduler, and the sender with its resolver and address policy."""
