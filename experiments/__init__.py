"""Comparisons between programs, and what they allow one to say."""
