"""A Django app whose one migration creates the outbox's table."""
