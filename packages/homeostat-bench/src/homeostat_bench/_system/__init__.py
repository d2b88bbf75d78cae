"""Processes, git, files and the sandbox."""
