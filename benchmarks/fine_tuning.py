"""What fine-tuning with the default settings gains on a file's own kind, and costs elsewhere.

`--reddit` is split by context, and one half is learnt. `--squad2`, SQuAD 2.0's dev file, gives
three small files that a reader could go wrong on. "Elsewhere" is `--general`, less any of its
articles that were learnt from. The fine-tuned readers are thrown away.
"""

import random
import re
import tempfile
import time
from collections.abc import Sequence

from absl import app, flags

import qa_models
from benchmarks.readers import read_sample, show
from launch.cli.settings import parse_settings
from qa_models import Example
from tfrecords.splits import split_by_context

REDDIT = flags.DEFINE_string("reddit", None, "The Reddit file of SQuADShifts.")
SQUAD2 = flags.DEFINE_string("squad2", None, "The SQuAD 2.0 dev file.")
GENERAL = flags.DEFINE_string("general", None, "SQuAD 1.1's dev file, or FILE@4.", required=True)
INIT = flags.DEFINE_string("init", "compact", "The reader to start from.")
SET = flags.DEFINE_multi_string("set", [], "key=value, as for train.")


def small_files(examples: Sequence[Example]) -> dict[str, tuple[list[Example], list[Example]]]:
    """What to learn, from every other article, and questions of its kind from the rest."""
    titles = set(sorted({example.title for example in examples})[::2])
    shuffled = random.Random(0).sample(examples, len(examples))
    kinds = {
        "numbers": (600, lambda e: e.references and re.search(r"\d", e.references[0])),
        "squad2": (100, lambda e: True),
        "unanswerable": (40, lambda e: not e.references),
    }
    return {
        name: (
            [e for e in shuffled if e.title in titles and fits(e)][:count],
            [e for e in shuffled if e.title not in titles and fits(e)][:600],
        )
        for name, (count, fits) in kinds.items()
    }


def main(_: list[str]) -> None:
    files = small_files(qa_models.read_examples(SQUAD2.value)) if SQUAD2.value else {}
    if REDDIT.value:
        files["reddit"] = split_by_context(qa_models.read_examples(REDDIT.value), 0.5)
    first, general = qa_models.load(INIT.value), read_sample(GENERAL.value)
    for name, (train, test) in files.items():
        with tempfile.TemporaryDirectory() as folder:
            began, settings = time.process_time(), parse_settings(SET.value)
            try:
                tuned = qa_models.train(train, folder, init=INIT.value, settings=settings)
            except qa_models.InputError as error:
                show(file=name, refused=str(error))
                continue
        row = {"file": name, "questions": len(train), "cpu_seconds": time.process_time() - began}
        learnt = {example.title for example in train}
        sets = {"own": test, "elsewhere": [e for e in general if e.title not in learnt]}
        for kind, examples in sets.items():
            for when, reader in (("before", first), ("after", tuned)):
                row[f"{kind}_{when}"] = qa_models.evaluate(reader, examples)["f1"]
        show(**row)


if __name__ == "__main__":
    app.run(main)
