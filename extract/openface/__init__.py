"""Running OpenFace, and reading what it writes."""
