"""Conditional models of one column given others, and known laws."""
