"""The two back ends that execute a program."""
