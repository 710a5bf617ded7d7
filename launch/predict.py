"""Answer every question in a file, labelled or not.

qa-models predict --input=questions.csv --output=predictions.jsonl
"""

import sys

from absl import flags

from launch.cli import outputs
from launch.cli.command import Command
from launch.cli.reader_flags import AnswerFlags, ReaderFlags

FLAGS = flags.FlagValues()
INPUT = flags.DEFINE_string(
    "input", "", "A file of questions and contexts, or prepared records.", flag_values=FLAGS
)
OUTPUT = flags.DEFINE_string(
    "output",
    "",
    "A JSON file of {id: answer} or, under a name such as .jsonl, .csv, .xlsx or .parquet, a row "
    "each with offsets and score.",
    flag_values=FLAGS,
)
READER = ReaderFlags(FLAGS)
ANSWERS = AnswerFlags(FLAGS)


def run() -> None:
    import tfrecords
    from qa_models.evaluation.predicting import predict
    from qa_models.evaluation.predictions import write_predictions

    READER.tune_tensorflow()
    outputs.check_file(OUTPUT.value, inputs=[INPUT.value])
    examples = tfrecords.read_examples(INPUT.value)
    answers = predict(READER.load(), examples, **ANSWERS.options())
    write_predictions(answers, OUTPUT.value)


command = Command("predict", __doc__, FLAGS, run, required=["input", "output"])

if __name__ == "__main__":
    sys.exit(command.main())
