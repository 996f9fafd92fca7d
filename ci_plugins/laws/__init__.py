"""The laws of X given Z that a user knows."""
