"""Arithmetic on plain arrays: the projector, Newton's method, tails and compiled loops."""
