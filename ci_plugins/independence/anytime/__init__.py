"""Anytime-valid tests: the e-process, its bets, and the two ways to use it."""
