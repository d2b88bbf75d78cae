"""Headless Claude Code."""

from homeostat_bench._agents.claude.agent import ClaudeAgent

__all__ = ["ClaudeAgent"]
