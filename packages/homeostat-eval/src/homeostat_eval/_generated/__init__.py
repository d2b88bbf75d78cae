"""Generated tasks: what a family is, and how sets are made, kept and checked."""
