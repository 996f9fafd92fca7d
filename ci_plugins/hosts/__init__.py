"""Adapters for other frameworks. Each module imports its host, if it needs to, and nothing else does."""
