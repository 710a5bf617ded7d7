"""Training: `qa_models.train` runs it all; `make_dataset` serves Keras's `fit`."""

from qa_models.storage.new_run import new_run
from qa_models.training.data.pipeline import make_dataset
from qa_models.training.settings import Settings

__all__ = ["Settings", "make_dataset", "new_run"]
