"""The numbers and formulas in a problem's text."""
