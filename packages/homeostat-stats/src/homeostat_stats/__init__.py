"""Says whether a paired before/after difference is real."""
