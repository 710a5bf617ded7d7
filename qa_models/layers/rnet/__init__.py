"""The layers of R-NET (Wang et al. 2017)."""
