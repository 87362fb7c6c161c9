"""Generates the JSON Schema and the reference tables from the settings models."""
