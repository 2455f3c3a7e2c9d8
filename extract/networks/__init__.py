"""The torch side of the extractors. Only `prepare` and `load` import from here, so planning never imports torch."""
