"""The writer and every change of state: fan-out, settling an attempt, pausing, notices."""
