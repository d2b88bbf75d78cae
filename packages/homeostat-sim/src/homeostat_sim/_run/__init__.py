"""From a plant to arrays, events and files."""
