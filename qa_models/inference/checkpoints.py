"""Readers that others have trained: checkpoints in Hugging Face's format, some of them by name."""

import json
import os
from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from qa_models import models
from qa_models.errors import InputError
from qa_models.hub.checkpoint import Checkpoint
from qa_models.storage.metadata import PRETRAINED
from qa_models.storage.run_folder import Calibration, Run

if TYPE_CHECKING:
    from qa_models.hub.weights import Tensors


class Named(NamedTuple):
    """`refuses` is whether it learnt SQuAD 2.0's "no answer", as a span of the first token."""

    repository: str
    revision: str
    refuses: bool


CHECKPOINTS = {
    "tinyroberta": Named(
        "deepset/tinyroberta-squad2", "12b287c9df677e28b07f0a023850dba68c997dbf", refuses=True
    ),
    "distilbert": Named(
        "distilbert/distilbert-base-cased-distilled-squad",
        "564e9b582944a57a3e586bbb98fd6f0a4118db7f",
        refuses=False,
    ),
}
_NAMES = {named.repository: name for name, named in CHECKPOINTS.items()}
_NAMES["distilbert-base-cased-distilled-squad"] = "distilbert"


def load_checkpoint(source: str | os.PathLike, dtype: str, needs_head: bool = True) -> Run:
    """Opens one of `CHECKPOINTS`, a hub name or a folder. The former have a calibration."""
    from qa_models.hub.weights import Tensors

    source = os.fspath(source)
    name = source if os.path.isdir(source) else _NAMES.get(source, source)
    named = CHECKPOINTS.get(name)
    checkpoint = Checkpoint(f"hf://{named.repository}@{named.revision}" if named else source)
    tensors = Tensors(checkpoint)
    has_head = "qa_outputs.weight" in tensors
    if needs_head and not has_head:
        raise InputError(
            f"{source} has no question-answering head, and so cannot answer yet. Give it one with "
            f"qa-models train --init={source}."
        )
    config = models.TransformerConfig(
        backbone=checkpoint.name,
        family=checkpoint.backbone,
        has_relevance_head=has_head and _has_relevance_head(tensors),
    )
    model, vocabulary = models.Transformer.from_backbone(config, dtype=dtype)
    if not has_head:  # The same each time, so that training can resume.
        model.span.kernel.assign(np.random.default_rng(0).normal(0, 0.02, model.span.kernel.shape))
        return Run(model, vocabulary)
    kernel, bias = _read_dense_weights(tensors, "qa_outputs")
    model.span.set_weights([kernel, bias])
    if config.has_relevance_head:
        model.relevance_pooler.set_weights(_read_dense_weights(tensors, "pooler.dense"))
        model.relevance_output.set_weights(_read_dense_weights(tensors, "classifier"))
    if not named or named.refuses:  # Else the logit of "no answer" stays 0.
        model.no_answer.set_weights([part.mean(-1, keepdims=True) for part in (kernel, bias)])
    if not named:
        return Run(model, vocabulary)
    settings = json.loads((PRETRAINED / f"{name}.json").read_bytes())
    return Run(model, vocabulary, calibration=Calibration(**settings["calibration"]))


def _has_relevance_head(tensors: "Tensors") -> bool:
    """Returns whether a checkpoint has BERT's pooler and a classifier with one output."""
    if "pooler.dense.weight" not in tensors or "classifier.bias" not in tensors:
        return False
    return tensors.read("classifier.bias").shape == (1,)


def _read_dense_weights(tensors: "Tensors", layer_name: str) -> list[np.ndarray]:
    """Returns a linear layer's kernel, `[inputs, outputs]`, and bias."""
    return [tensors.read(f"{layer_name}.{kind}").T for kind in ("weight", "bias")]
