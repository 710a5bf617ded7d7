"""Gives a multilingual encoder some minutes of English questions, and scores other languages."""

import pathlib
import random
import tempfile

from absl import app, flags

import qa_models
from benchmarks.readers import marks, read_sample, show, summary

TRAIN = flags.DEFINE_string("train", None, "SQuAD 1.1's training file.", required=True)
INPUTS = flags.DEFINE_list("input", None, "Labelled files, such as XQuAD's.", required=True)
MINUTES = flags.DEFINE_float("minutes", 35, "The time to train for.")

ENCODER = "cross-encoder/mmarco-mMiniLMv2-L12-H384-v1"
SETTINGS = {
    "freeze_words": True,
    "learning_rate": 1e-4,
    "warmup_steps": 20,
    "hold": 0.3,
    "crops": 0.85,
    "dropout": 0,
    "batch_size": 10,
    "held_out": 0,
    "general_questions": 0,
    "checkpoint_minutes": 60,
}
_QUESTIONS_A_MINUTE = 1000  # More than two cores take.


def main(_: list[str]) -> None:
    examples = qa_models.read_examples(TRAIN.value)
    count = min(round(_QUESTIONS_A_MINUTE * MINUTES.value), len(examples))
    settings = SETTINGS | {"max_minutes": MINUTES.value}
    with tempfile.TemporaryDirectory() as folder:
        sample = random.Random(0).sample(examples, count)
        tuned = qa_models.train(sample, folder, init=ENCODER, settings=settings)
    for name, reader in (("compact", qa_models.load()), ("multilingual", tuned)):
        for path in INPUTS.value:
            scores = summary(marks(reader, read_sample(path)))
            show(reader=name, input=pathlib.Path(path).name, **scores)


if __name__ == "__main__":
    app.run(main)
