"""Linear models of a plant near one point, and its loops' margins."""
