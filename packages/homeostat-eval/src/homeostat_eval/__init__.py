"""Scores plant scenarios by what their plants do."""
