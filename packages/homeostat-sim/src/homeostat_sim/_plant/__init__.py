"""From entries to a plant: blocks, wiring and a timeline."""
