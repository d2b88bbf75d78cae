"""What looks wrong in a scenario's run."""
