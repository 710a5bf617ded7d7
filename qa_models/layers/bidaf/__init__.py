"""The layers of BiDAF (Seo et al. 2017)."""
