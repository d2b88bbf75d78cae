"""Drafts rules, their checks and bench tasks from a team's review comments."""
