"""Measuring rankings against judgments: `eval`, `tune` and `fuse`."""
