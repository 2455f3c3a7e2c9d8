"""Who speaks when in an uncut recording."""
