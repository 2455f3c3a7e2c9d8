"""Behaviour as psychologists report it: its measures, and their tables by turn and by person."""
