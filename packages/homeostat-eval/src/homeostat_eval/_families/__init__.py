"""The built-in families of generated tasks."""
