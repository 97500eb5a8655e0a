"""The schema, files and migrations of stored datasets and fits."""
