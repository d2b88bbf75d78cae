"""The Claude Code plugin: installing it, and its hook."""
