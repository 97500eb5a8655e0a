"""The Python interface: `fit`, `compare`, `load` and the objects that they return."""
