"""HTTP routes over the operations."""
