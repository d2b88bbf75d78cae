"""Runs tasks through headless Claude Code with a plugin off and on, within a budget."""
