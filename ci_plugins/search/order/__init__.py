"""The default search: a score over causal orders proposes a graph, and the test decides each edge."""
