"""Features out: dense word-aligned Zarr, an MMSA pickle, or a summary of each clip."""
