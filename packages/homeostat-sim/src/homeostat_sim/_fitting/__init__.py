"""Matches a scenario's parameters to records of a plant."""
