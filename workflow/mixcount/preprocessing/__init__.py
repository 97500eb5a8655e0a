"""Conversion of an input table's columns to a validated `Dataset`."""
