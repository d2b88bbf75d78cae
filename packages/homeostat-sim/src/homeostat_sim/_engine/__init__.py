"""Drives a machine through time: its start, its events and its lanes. It knows nothing of scenario files."""
