"""Which trials to make, making them, and saving their rows."""
