"""Tuned forms of the layers' equations. `device.py` chooses between them."""
