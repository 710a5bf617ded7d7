"""Asks the same questions of many texts, and gives a table of fields."""
