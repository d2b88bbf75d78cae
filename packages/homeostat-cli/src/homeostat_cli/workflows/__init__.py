"""The assistants of `eval attempt`, and the capture of their drafts."""
