"""Help for those who write scenarios: a plant in words, two plants compared, a file in another format."""
