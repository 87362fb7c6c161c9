"""From paths to documents. Nothing here knows of backends."""
