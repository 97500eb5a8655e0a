"""Reversible-jump MCMC for the univariate normal mixture of Richardson and Green (1997)."""
