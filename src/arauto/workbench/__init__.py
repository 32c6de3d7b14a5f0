"""Tools for whoever is writing a receiver: what `arauto listen`, `verify` and `check` do."""
