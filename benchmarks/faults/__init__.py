"""The broker when backends are slow, sick or swamped. Each figure stands beside its target."""
