"""The effect after adjusting for one set of columns."""
