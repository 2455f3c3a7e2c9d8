"""Readers of the files that people and other tools save."""
