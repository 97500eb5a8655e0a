"""Model selection: a greedy search over K and over models by EM, and the groups that the best fits imply."""
