"""Score a reader, or a file of predictions, and print exact match and F1 as JSON.

qa-models evaluate --input=dev-v1.1.json --model=compact
"""

import json
import sys

from absl import flags

import qa_models
from launch.cli.command import Command
from launch.cli.reader_flags import AnswerFlags, ReaderFlags

FLAGS = flags.FlagValues()
INPUT = flags.DEFINE_string("input", "", "A labelled file or prepared records.", flag_values=FLAGS)
PREDICTIONS = flags.DEFINE_string(
    "predictions", "", "What predict, or another system, wrote.", flag_values=FLAGS
)
READER = ReaderFlags(FLAGS)
ANSWERS = AnswerFlags(FLAGS)


def run() -> None:
    import tfrecords
    from qa_models.evaluation import metrics
    from qa_models.evaluation.predictions import read_predictions

    READER.tune_tensorflow()
    examples = tfrecords.read_examples(INPUT.value)
    if PREDICTIONS.present:
        scores = metrics.evaluate(examples, read_predictions(PREDICTIONS.value))
    else:
        metrics.require_scorable(examples)  # Before the reader is loaded.
        scores = qa_models.evaluate(READER.load(), examples, **ANSWERS.options())
    print(json.dumps(scores, indent=2))


command = Command(
    "evaluate",
    __doc__,
    FLAGS,
    run,
    required=["input"],
    excludes={"predictions": [name for name in FLAGS if name not in ("input", "predictions")]},
)

if __name__ == "__main__":
    sys.exit(command.main())
