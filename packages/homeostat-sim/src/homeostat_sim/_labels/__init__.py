"""What a run shows: visibility, settling and feasibility."""
