"""Readers that convert files and Python objects to an `InputTable` of unparsed columns."""
