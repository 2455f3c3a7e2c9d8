"""Decoding recordings with FFmpeg."""
