"""RegressionCI."""
