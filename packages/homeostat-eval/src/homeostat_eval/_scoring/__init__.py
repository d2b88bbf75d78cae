"""Scores untrusted answers."""
