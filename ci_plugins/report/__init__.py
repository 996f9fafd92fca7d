"""Words and pictures, from plain records."""
