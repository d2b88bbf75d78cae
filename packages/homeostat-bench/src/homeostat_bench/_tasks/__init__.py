"""The task file, and how each kind of task is attempted and graded."""
