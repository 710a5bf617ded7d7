"""Turn a labelled file into sharded TFRecords.

qa-models prepare --input=tfds:squad/v1.1:train --output=records/train
"""

import sys

from absl import flags

from launch.cli.command import Command
from launch.cli.settings import parse_settings

FLAGS = flags.FlagValues()
INPUT = flags.DEFINE_string(
    "input", "", "A labelled file, or tfds:squad/v1.1[:split].", flag_values=FLAGS
)
OUTPUT = flags.DEFINE_string("output", "", "A new or empty folder.", flag_values=FLAGS)
COLUMN = flags.DEFINE_multi_string(
    "column",
    [],
    "FIELD=NAME, such as question=Frage: the file's own name for a field.",
    flag_values=FLAGS,
)


def run() -> None:
    import tfrecords

    count = tfrecords.prepare(
        INPUT.value, OUTPUT.value, parse_settings(COLUMN.value or [], "--column")
    )
    print(f"{count:,} questions in {OUTPUT.value}")


command = Command("prepare", __doc__, FLAGS, run, required=["input", "output"])

if __name__ == "__main__":
    sys.exit(command.main())
