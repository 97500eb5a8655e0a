"""Compilation, and the arithmetic that every kernel shares."""
