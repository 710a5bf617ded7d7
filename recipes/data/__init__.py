"""Gathers text, writes questions about it and labels them, for `qa-models train`."""
