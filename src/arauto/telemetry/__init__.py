"""What a node tells its operator: metrics, traces, logs and whether delivery has stalled."""
