"""For every method: what sound surface looks like, what is unlike it, and what cannot be judged at all."""
