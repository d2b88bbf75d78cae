"""Work that joins several packages."""
