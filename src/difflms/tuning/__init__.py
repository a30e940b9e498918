"""`design`: weights and steps chosen against the exact theory."""
