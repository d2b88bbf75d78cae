"""The types that the other folders share."""
