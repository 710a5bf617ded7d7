"""Accuracy and cost of passage search, on document collections with labelled queries."""
