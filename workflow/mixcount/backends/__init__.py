"""Discovering, loading, running and validating backends. The backend files are in the top-level backends/."""
