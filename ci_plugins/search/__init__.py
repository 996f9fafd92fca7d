"""PC and FCI over any test: the skeleton, orientation, background knowledge and the result."""
