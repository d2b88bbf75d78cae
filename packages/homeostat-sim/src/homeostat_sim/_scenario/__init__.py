"""From text to typed entries, with a line for every problem."""
