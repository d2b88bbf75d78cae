"""A plant in other people's loops: stepped, swept, fitted and linearised."""
