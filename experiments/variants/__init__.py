"""Variants of problems: reworded, renamed, with a distractor, or with other numbers."""
