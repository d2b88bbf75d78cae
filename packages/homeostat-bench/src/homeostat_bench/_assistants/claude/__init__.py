"""Headless Claude Code."""

from homeostat_bench._assistants.claude.agent import ClaudeAgent

__all__ = ["ClaudeAgent"]
