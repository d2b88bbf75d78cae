"""Has an assistant attempt tasks on the bench's runner, and compares folders of attempts. Needs the extra `attempt`.

The `homeostat` command is built on this. Its names are not a stable interface; the command and its folders are.
"""
