"""Pure functions from ranked lists to one ranking."""
