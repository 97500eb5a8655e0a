"""Mixtures of any distribution, and the priors that the Bayesian backends share."""
