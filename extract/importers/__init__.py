"""Extractors that take features the user already has, and store them as ordinary streams."""
