"""Policies that keep searches fast and whole when backends are not."""
