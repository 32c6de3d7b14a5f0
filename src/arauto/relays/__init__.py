"""Relays read events from an outbox or a broker, and publish them to a server."""
