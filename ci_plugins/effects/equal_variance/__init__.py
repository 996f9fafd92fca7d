"""The methods for linear Gaussian models with equal error variances."""
