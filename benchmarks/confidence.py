"""What `min_score` buys, on labelled files whose questions may have no answer."""

import pathlib
import random

import numpy as np
from absl import app, flags

from benchmarks.readers import marks, open_reader, read_sample, show
from qa_models.inference.calibration import calibration_error

INPUTS = flags.DEFINE_list(
    "input", None, "Labelled files; FILE@4 is every fourth question.", required=True
)
READERS = flags.DEFINE_list("readers", ["compact"], "See benchmarks.readers.open_reader.")

THRESHOLDS = (0.1, 0.3, 0.5, 0.7, 0.9)


def with_unanswerable(reader, examples) -> tuple[np.ndarray, np.ndarray]:
    """The marks, and which have no answer. If none lacks one, half are also put to another text."""
    rows, lacks = marks(reader, examples), [not example.references for example in examples]
    if not any(lacks):
        others = random.Random(0).choices(examples, k=len(examples))
        pairs = zip(examples[::2], others, strict=False)
        pairs = [(e, other.context) for e, other in pairs if e.references[0] not in other.context]
        rows += [(False, 0.0, score) for *_, score in marks(reader, *zip(*pairs, strict=True))]
        lacks += [True] * len(pairs)
    return np.array(rows), np.array(lacks)


def main(_: list[str]) -> None:
    for name in READERS.value:
        reader = open_reader(name)
        for path in INPUTS.value:
            rows, lacks = with_unanswerable(reader, read_sample(path))
            correct, f1, scores = rows.T
            for threshold in THRESHOLDS:
                kept = scores >= threshold
                show(
                    reader=name,
                    input=pathlib.Path(path).name,
                    questions=len(rows),
                    unanswerable=lacks.mean(),
                    calibration_error=calibration_error(scores, correct),
                    min_score=threshold,
                    exact_match=100 * correct[kept].mean(),
                    f1=100 * f1[kept].mean(),
                    right_answers_kept=100 * correct[kept].sum() / correct.sum(),
                    unanswerable_answered=100 * kept[lacks].mean(),
                )


if __name__ == "__main__":
    app.run(main)
