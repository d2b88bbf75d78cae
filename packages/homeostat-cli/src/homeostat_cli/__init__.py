"""The homeostat command, with its Claude Code skill and plugin."""
