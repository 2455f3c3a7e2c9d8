"""Sound and pictures as they arrive: capturing them, and keeping the last seconds for the extractors."""
