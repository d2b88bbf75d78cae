"""Calls a library, and puts the result as text and as JSON for commands and tools alike."""
