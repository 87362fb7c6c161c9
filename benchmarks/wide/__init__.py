"""Every feature, through the library, the sidecar and the CLI, at usual and large sizes."""
