"""Getting good tasks: drafting them from a history, checking them, and the example."""
