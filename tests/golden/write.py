"""Writes this folder's files. Run it from a checkout of the release, with this folder's path."""

import contextlib
import dataclasses
import json
import pathlib
import shutil
import string
import sys
import tempfile
from unittest import mock

import keras_nlp
import numpy as np

import qa_models
from qa_models import Example, Span, models
from qa_models.storage.run_folder import Run, save_run
from qa_models.text.vocabulary import Vocabulary
from qa_models.training import run_state

QUESTION, CONTEXT = "When was the bridge built?", "The stone bridge was built in 1932 by Ada."
TEXTS = [f"The bridge {'was ' * (n % 5)}built in {1900 + n}." for n in range(24)]
EXAMPLES = [
    Example(str(n), QUESTION, text, (Span(text[-5:-1], len(text) - 5),))
    for n, text in enumerate(TEXTS)
]
SETTINGS = {"epochs": 2, "batch_size": 8, "held_out": 0}
TINY = {
    **dict.fromkeys(["width", "hidden", "hidden_dim", "intermediate_dim"], 4),
    **dict.fromkeys(["encoder_units", "head_units", "modeller_units", "matching_units"], 2),
    **dict.fromkeys(["self_matching_units", "character_filters", "cnn_filters", "cnn_depth"], 2),
    **dict.fromkeys(["heads", "attention_heads", "num_heads"], 2),
    **dict.fromkeys(["modeller_blocks", "num_layers"], 1),
    **{"window": 64, "overlap": 32, "max_sequence_length": 96, "cls_id": 2, "sep_id": 3},
}


def main(folder):
    letters = string.ascii_lowercase + string.digits
    tokens = ["[PAD]", "[UNK]", "[CLS]", "[SEP]", "the", "was", "in", "built", "bridge", "when"]
    vocabulary = Vocabulary([*tokens, *letters, *".?", *(f"##{x}" for x in letters)], {})
    random, logits = np.random.default_rng(0), {}
    table = random.normal(size=(vocabulary.size, 4)).astype("float32")
    distilbert = models.TransformerConfig(family=keras_nlp.models.DistilBertBackbone.__name__)
    for name, config in {**models.PRESETS, "distilbert": distilbert}.items():
        config = dataclasses.replace(
            config, **{k: v for k, v in TINY.items() if hasattr(config, k)}
        )
        model = models.build(config, table)
        for weight in model.trainable_weights:
            weight.assign(random.normal(0, 0.5, weight.shape))
        own_table = None if isinstance(config, models.TransformerConfig) else table
        save_run(Run(model, vocabulary, own_table), folder / name)
        [found] = qa_models.load(folder / name, precision="float32").word_logits(
            [QUESTION], [CONTEXT]
        )
        logits[name] = np.round([found.start, found.end], 4).astype(str).astype(float).tolist()
    (folder / "logits.json").write_text(json.dumps(logits) + "\n")

    save = run_state.save_checkpoint

    def keep_a_copy(run, *arguments):
        save(run, *arguments)
        if not (folder / "stopped").exists():
            shutil.copytree(run, folder / "stopped", ignore=shutil.ignore_patterns("tensorboard"))

    with (
        tempfile.TemporaryDirectory() as work,
        mock.patch.object(run_state, "save_checkpoint", keep_a_copy),
    ):
        qa_models.train(EXAMPLES, work, init="baseline", settings=SETTINGS)
        shutil.copytree(work, folder / "finished", ignore=shutil.ignore_patterns("tensorboard"))


if __name__ == "__main__":
    with contextlib.chdir(sys.argv[1]):
        main(pathlib.Path())
