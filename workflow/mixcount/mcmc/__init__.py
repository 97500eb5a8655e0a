"""Markov chain Monte Carlo samplers for the posterior of the number of clusters or components."""
