"""Distils MiniLM readers on one GPU, with PyTorch. See recipes/README.md."""
