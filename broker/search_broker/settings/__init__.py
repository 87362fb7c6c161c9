"""The settings: what they are (`schema`), how they are read (`load`), who adds to them."""
