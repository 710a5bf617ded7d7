"""Answer over HTTP, with TF Serving's REST protocol and a page to try it on.

qa-models serve --model=run --port=8501
qa-models serve --index=desk.index
"""

import sys

from absl import flags

from launch.cli.command import Command
from launch.cli.document_flags import EXCLUDES, DocumentFlags
from launch.cli.reader_flags import ReaderFlags
from launch.server.tokens import TOKEN_VARIABLE

FLAGS = flags.FlagValues()
READER = ReaderFlags(FLAGS)
DOCUMENTS = DocumentFlags(FLAGS)
HOST = flags.DEFINE_string("host", "127.0.0.1", "The address to listen on.", flag_values=FLAGS)
PORT = flags.DEFINE_integer(
    "port", 8501, "The port; 0 picks a free one.", 0, 65535, flag_values=FLAGS
)
MAX_QUEUE = flags.DEFINE_integer(
    "max_queue", 256, "How many requests may wait; more get a 429.", 1, flag_values=FLAGS
)
ALLOW_HOST = flags.DEFINE_multi_string(
    "allow_host", [], "A name by which a proxy or browser reaches it. Repeat.", flag_values=FLAGS
)
LOG_REQUESTS = flags.DEFINE_bool(
    "log_requests", False, "Log each request's route, status and time.", flag_values=FLAGS
)
TOKEN_FILE = flags.DEFINE_string(
    "token_file",
    None,
    f"A file with the bearer token that requests must send. It overrides ${TOKEN_VARIABLE}. "
    "With neither, there is no authentication.",
    flag_values=FLAGS,
)


def run() -> None:
    from launch.server.running import serve

    READER.tune_tensorflow()
    serve(
        READER,
        DOCUMENTS,
        HOST.value,
        PORT.value,
        MAX_QUEUE.value,
        ALLOW_HOST.value or [],
        LOG_REQUESTS.value,
        TOKEN_FILE.value,
    )


command = Command("serve", __doc__, FLAGS, run, excludes=EXCLUDES)

if __name__ == "__main__":
    sys.exit(command.main())
