"""Marked graphs, background knowledge, orientation rules, adjustment sets and exports. None of it sees data."""
