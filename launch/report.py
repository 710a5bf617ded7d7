"""Write an HTML report that compares readers on a labelled file.

qa-models report --input=dev-v1.1.json --model=compact --model=run --output=report.html
"""

import os
import sys

from absl import flags

import qa_models
from launch.cli import outputs
from launch.cli.command import Command
from launch.cli.reader_flags import MODEL_HELP, tune_for

FLAGS = flags.FlagValues()
INPUT = flags.DEFINE_string("input", "", "A labelled file or prepared records.", flag_values=FLAGS)
MODEL = flags.DEFINE_multi_string(
    "model", ["compact"], f"{MODEL_HELP} Repeat to compare several.", flag_values=FLAGS
)
OUTPUT = flags.DEFINE_string("output", "", "The HTML file.", flag_values=FLAGS)


def run() -> None:
    tune_for(MODEL.value)
    outputs.check_file(OUTPUT.value, inputs=[INPUT.value])
    examples = qa_models.read_examples(INPUT.value)

    from qa_models.evaluation.report import write_report

    readers = {model: qa_models.load(model) for model in MODEL.value}
    runs = {model: model for model in MODEL.value}
    write_report(examples, readers, OUTPUT.value, runs, source=os.path.basename(INPUT.value))
    print(OUTPUT.value)


command = Command("report", __doc__, FLAGS, run, required=["input", "output"])

if __name__ == "__main__":
    sys.exit(command.main())
