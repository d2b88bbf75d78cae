"""What `eval attempt` needs of the `homeostat` command: its plugin, its skill, its tools, and the first drafts."""
