"""Forced alignment of a transcript to its sound."""
