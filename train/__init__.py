"""The training stage: feature streams and labels in, scored models out."""
