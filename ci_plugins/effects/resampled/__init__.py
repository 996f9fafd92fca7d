"""The default method: the union of adjustment intervals over many plausible graphs."""
