"""Wavelet hidden Markov trees, for steel strip."""
