"""Ask every row of a table, or every document, the same questions. The same command resumes.

qa-models extract --input=mail.csv --column=body --field="total=What is the total?" --output=out.csv
qa-models extract --input=invoices/ --field="due=When is it due?" --adapt --output=out.xlsx
"""

import sys

from absl import flags

import qa_models
from launch.cli import outputs
from launch.cli.command import Command
from launch.cli.reader_flags import MODEL_HELP, tune_for
from qa_models.errors import InputError
from qa_models.inference.answer import SURE

FLAGS = flags.FlagValues()
INPUT = flags.DEFINE_multi_string(
    "input",
    None,
    "A CSV, workbook, JSON Lines or Parquet file; or documents and folders, repeated.",
    flag_values=FLAGS,
)
COLUMN = flags.DEFINE_string("column", None, "The table's column of texts.", flag_values=FLAGS)
FIELD = flags.DEFINE_multi_string(
    "field", None, "NAME=QUESTION. Repeat for several.", flag_values=FLAGS
)
OUTPUT = flags.DEFINE_string(
    "output", "", "A .csv, .tsv, .xlsx, .jsonl, .json or .parquet file.", flag_values=FLAGS
)
MODEL = flags.DEFINE_string(
    "model",
    None,
    f"{MODEL_HELP} Default: compact. With --adapt it is the teacher, by default accurate.",
    flag_values=FLAGS,
)
ADAPT = flags.DEFINE_bool(
    "adapt",
    False,
    "First fine-tune compact on a teacher's answers for a sample.",
    flag_values=FLAGS,
)
KEEP = flags.DEFINE_string(
    "keep", None, "A new folder in which to keep the adapted reader.", flag_values=FLAGS
)
MIN_SCORE = flags.DEFINE_float(
    "min_score", SURE, "A field that scores less stays empty.", 0, 1, flag_values=FLAGS
)
ENCODING = flags.DEFINE_string(
    "encoding", None, "That of a CSV or of text files, if it is not UTF-8.", flag_values=FLAGS
)


def run() -> None:
    fields: dict[str, str] = {}
    for field in FIELD.value or []:
        name, _, question = (part.strip() for part in field.partition("="))
        if not name or not question or name in fields:
            raise InputError(f"--field takes NAME=QUESTION, each name once. Received: {field!r}.")
        fields[name] = question
    if not ADAPT.value:
        tune_for([MODEL.value or "compact"])
    outputs.check_file(OUTPUT.value, inputs=INPUT.value or [])
    qa_models.extract_file(
        INPUT.value or [],
        fields,
        OUTPUT.value,
        column=COLUMN.value,
        model=MODEL.value,
        adapt=ADAPT.value,
        keep=KEEP.value,
        min_score=MIN_SCORE.value,
        encoding=ENCODING.value,
    )


command = Command("extract", __doc__, FLAGS, run, required=["input", "field", "output"])

if __name__ == "__main__":
    sys.exit(command.main())
