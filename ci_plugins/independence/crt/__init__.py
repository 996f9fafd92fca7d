"""The model-X CRT."""
