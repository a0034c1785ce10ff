"""Fitting, quantising and measuring the wavelet hidden Markov trees."""
