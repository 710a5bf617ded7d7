"""Offer passage search to an assistant, over the Model Context Protocol on stdio.

qa-models mcp --index=desk.index
qa-models mcp --file=handbook/ --include='hr/**'
"""

import contextlib
import sys

from absl import flags

from launch.cli.command import Command
from launch.cli.document_flags import EXCLUDES, DocumentFlags
from launch.cli.reader_flags import ReaderFlags
from qa_models.integrations.extras import require_extra

FLAGS = flags.FlagValues()
DOCUMENTS = DocumentFlags(FLAGS)
READER = ReaderFlags(FLAGS)


def run() -> None:
    require_extra("mcp", "mcp")
    from launch.mcp_server.server import create_server

    READER.tune_tensorflow()
    # stdout is reserved for the protocol. The SDK redirects other output only while it is serving.
    with contextlib.redirect_stdout(sys.stderr):
        index = DOCUMENTS.open()
        assert index is not None  # `one_of` requires --file or --index.
        server = create_server(READER.load(), index)
    server.run("stdio")


command = Command("mcp", __doc__, FLAGS, run, one_of=["file", "index"], excludes=EXCLUDES)

if __name__ == "__main__":
    sys.exit(command.main())
