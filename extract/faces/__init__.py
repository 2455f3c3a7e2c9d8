"""Finding faces, following the speaker, and cutting out crops."""
