"""One search, from its arguments to its response."""
