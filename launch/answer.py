"""Answer a question about a text, some files, a folder of them or an index.

qa-models answer --question="When was it built?" --context="It was built in 1932."
qa-models answer --question="How do I descale it?" --file=manuals/ --top_k=3
"""

import sys

from absl import flags

from launch.cli.command import Command
from launch.cli.document_flags import EXCLUDES, DocumentFlags
from launch.cli.one_question import quick_start
from launch.cli.reader_flags import AnswerFlags, ReaderFlags
from qa_models.inference import checks, limits

FLAGS = flags.FlagValues()
QUESTION = flags.DEFINE_string("question", "", "The question.", flag_values=FLAGS)
CONTEXT = flags.DEFINE_string("context", "", "The text to read.", flag_values=FLAGS)
DOCUMENTS = DocumentFlags(FLAGS)
TOP_K = flags.DEFINE_integer(
    "top_k",
    None,
    "The maximum number of results. Default: 3 passages, or 1 answer.",
    1,
    limits.MAX_TOP_K,
    flag_values=FLAGS,
)
JSON = flags.DEFINE_bool("json", False, "Print a JSON list, with offsets.", flag_values=FLAGS)
READER = ReaderFlags(FLAGS)
ANSWERS = AnswerFlags(FLAGS)


def run() -> None:
    from launch import search_response
    from launch.cli import showing

    READER.tune_tensorflow()
    checks.questions([QUESTION.value])
    index, options = DOCUMENTS.open(), ANSWERS.options()
    if index is None:
        with quick_start():
            reader = READER.load()
            answers = reader.search(QUESTION.value, [CONTEXT.value], TOP_K.value or 1, **options)
        (showing.print_json if JSON.value else showing.print_highlighted)(answers)
        return
    if not FLAGS["min_score"].present:
        del options["min_score"]
    # The default reader leaves passages to the reranker, so its own model is never built.
    reader = READER.load()
    with quick_start():
        response = search_response.run_search(reader, index, QUESTION.value, TOP_K.value, **options)
    if JSON.value:
        showing.print_json(response.answers, response.passages)
    else:
        showing.print_passages(response.passages)


command = Command(
    "answer",
    __doc__,
    FLAGS,
    run,
    required=["question"],
    one_of=["context", "file", "index"],
    excludes=EXCLUDES | {"context": ["encoding", "include"]},
)

if __name__ == "__main__":
    sys.exit(command.main())
