"""Studies on many machines, through Harbor, which is called as a separate program."""
