"""The broker inside other frameworks. Each needs the extra of its name."""
