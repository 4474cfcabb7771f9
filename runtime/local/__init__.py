"""The embedded engine behind `local/…` model names."""
