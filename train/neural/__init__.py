"""Training and running a torch architecture."""
