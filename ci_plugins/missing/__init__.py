"""Weights and imputation for missing cells."""
