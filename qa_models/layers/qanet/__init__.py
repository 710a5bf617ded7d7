"""The layers of QANet (Yu et al. 2018)."""
