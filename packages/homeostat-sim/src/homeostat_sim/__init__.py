"""Turns a YAML scenario into a process plant's data with full ground truth."""
