"""Index files and directories for search. Run it again to update the index.

qa-models index --file=handbook/ --file=terms.pdf --output=desk.index
"""

import sys

from absl import flags

import qa_models
from launch.cli import outputs
from launch.cli.command import Command
from launch.cli.document_flags import DocumentFlags
from qa_models.errors import InputError

FLAGS = flags.FlagValues()
DOCUMENTS = DocumentFlags(FLAGS, with_index=False)
OUTPUT = flags.DEFINE_string(
    "output", "", "The index's directory: new, empty or an earlier index.", flag_values=FLAGS
)
ALLOW_EMPTY = flags.DEFINE_bool(
    "allow_empty",
    False,
    "Update the index even if a directory that had documents now has none.",
    flag_values=FLAGS,
)


def run() -> None:
    # Imported on use, so that `qa-models --help` does not load tantivy and NumPy.
    from qa_models.retrieval.indexer import EmptyUpdateError

    outputs.check_folder(OUTPUT.value)
    try:
        qa_models.Index.build(
            DOCUMENTS.files.value or [],
            OUTPUT.value,
            DOCUMENTS.encoding.value,
            allow_empty=ALLOW_EMPTY.value,
        )
    except EmptyUpdateError as error:
        raise InputError(f"{error.reason} To remove the documents, pass --allow_empty.") from error


command = Command("index", __doc__, FLAGS, run, required=["file", "output"])

if __name__ == "__main__":
    sys.exit(command.main())
