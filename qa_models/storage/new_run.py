"""Untrained runs."""

from typing import Any

from etils import epath

from qa_models import models
from qa_models.errors import InputError
from qa_models.hub.backbones import load_backbone
from qa_models.storage.run_folder import Run, load_word_table
from qa_models.text import vectors as word_vectors


def new_run(
    config: models.ModelConfig, vectors: epath.PathLike | None = None, **kwargs: Any
) -> Run:
    """A run to train from scratch, or from the pretrained backbone that a transformer names.

    Args:
        config: The architecture and its settings.
        vectors: A GloVe file, or a keras-nlp preset (a folder, `hf://...` or `preset:NAME`) whose
            token table to use. By default, the bundled word table.
        **kwargs: For `keras.Model`, such as `dtype`.
    """
    if isinstance(config, models.TransformerConfig):
        if vectors is not None:
            raise InputError("A transformer has its backbone's vectors: leave `vectors` out.")
        return Run(*models.Transformer.from_backbone(config, **kwargs))
    if vectors is None:
        vocabulary, table = load_word_table()
    elif str(vectors).startswith(("hf://", "kaggle://", "preset:")) or epath.Path(vectors).is_dir():
        backbone, vocabulary, _ = load_backbone(str(vectors).removeprefix("preset:"))
        table = word_vectors.from_backbone(backbone, vocabulary.size)
    else:
        vocabulary, table = word_vectors.from_glove(vectors)
    return Run(models.build(config, table, **kwargs), vocabulary, table)
