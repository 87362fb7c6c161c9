"""The sidecar: the broker over HTTP."""
