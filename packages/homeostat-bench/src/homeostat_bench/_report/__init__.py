"""From a results folder to a report."""
