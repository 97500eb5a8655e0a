"""Formatting of stored results as an HTML page, figures, terminal text and summary files."""
