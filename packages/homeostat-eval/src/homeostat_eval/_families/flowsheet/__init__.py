"""A random train of tanks, heaters, coolers and reactors, as equations and in words."""
