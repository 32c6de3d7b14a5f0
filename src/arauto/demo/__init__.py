"""`arauto demo`: a server, a receiver and sample events, all on loopback."""
