"""The conditional independence tests, on one base class."""
