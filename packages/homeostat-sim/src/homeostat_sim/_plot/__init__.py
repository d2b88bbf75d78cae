"""Trends of a run, drawn with matplotlib."""
