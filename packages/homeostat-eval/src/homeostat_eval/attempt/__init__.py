"""Attempts at tasks as a study of the bench's, and their comparison. Needs the extra `attempt`.

The `homeostat` command is built on this. Its names are not a stable interface; the command and its folders are.
"""
