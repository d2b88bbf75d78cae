"""From blocks to one scalar program."""
