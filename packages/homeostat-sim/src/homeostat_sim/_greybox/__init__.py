"""A plant's balances, fitted to its log and used to control it."""
