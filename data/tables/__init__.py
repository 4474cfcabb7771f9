"""Reading and writing users' tables: CSV, TSV, JSON, JSON Lines, Parquet and xlsx. Nothing here imports DSPy."""
