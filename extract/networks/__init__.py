"""The torch side of the extractors. Only `Extractor.load` imports from here, so planning never imports torch."""
