"""Confidence sets for causal effects that cover the uncertainty of the graph too."""
