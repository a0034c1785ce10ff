"""Fitting for the percentile method: the paper's multivariate statistics, and the tables made from them."""
