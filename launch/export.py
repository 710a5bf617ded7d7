"""Save a reader as a SavedModel for TF Serving, and print its folder.

qa-models export --model=run --output=serving/qa
"""

import sys

from absl import flags

from launch.cli import outputs
from launch.cli.command import Command
from launch.cli.reader_flags import ReaderFlags

FLAGS = flags.FlagValues()
READER = ReaderFlags(FLAGS)
OUTPUT = flags.DEFINE_string(
    "output", "", "A folder, which gets the next numbered version.", flag_values=FLAGS
)


def run() -> None:
    READER.tune_tensorflow()
    outputs.check_folder(OUTPUT.value)
    print(READER.load().export(OUTPUT.value))


command = Command("export", __doc__, FLAGS, run, required=["output"])

if __name__ == "__main__":
    sys.exit(command.main())
