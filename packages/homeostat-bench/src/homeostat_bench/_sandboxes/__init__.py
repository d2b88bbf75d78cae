"""What makes workspaces: one file for each kind of sandbox, and the parts that those share."""
