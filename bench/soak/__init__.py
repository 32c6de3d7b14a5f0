"""Runs two nodes for a long time under faults, and accounts for every event. See ../README.md."""
