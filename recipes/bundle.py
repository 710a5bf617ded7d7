"""Puts the mean of some runs' weights into the package, as a bundled reader."""

import dataclasses
import shutil
from pathlib import Path

import numpy as np
from absl import app, flags

from qa_models.storage.metadata import CLASSICS, PRETRAINED, WORD_TABLE_READERS, read_config
from qa_models.storage.run_folder import load_run, save_run
from qa_models.storage.weights import get_weights, set_weights

NAME = flags.DEFINE_enum("name", "compact", WORD_TABLE_READERS, "The reader.")
RUNS = flags.DEFINE_list(
    "runs", None, "Run folders on the bundled table, each from the one before.", required=True
)

# Added to compact's logit of "no answer". Chosen on SQuAD 2.0's first eight dev articles.
NO_ANSWER_BIAS = 0.7


def main(_: list[str]) -> None:
    last, folder = Path(RUNS.value[-1]), PRETRAINED / NAME.value
    # A named reader gives its best span unless it is asked to abstain.
    run = dataclasses.replace(load_run(last), abstains=False)
    each = [get_weights(load_run(source).model) for source in RUNS.value]
    set_weights(run.model, {name: np.mean([one[name] for one in each], 0) for name in each[0]})
    if NAME.value == "compact":
        run.model.head.no_answer.bias.assign_add([NO_ANSWER_BIAS])
    training = read_config(last)["training"]
    training.pop("sources", None)  # Paths on the machine that trained it.
    save_run(run, folder, training, small=NAME.value in CLASSICS)
    shutil.copy(last / "curve.jsonl", folder)


if __name__ == "__main__":
    app.run(main)
