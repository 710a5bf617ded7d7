"""Exact match, F1 and calibration error of readers on labelled files, one JSON line for each.

A reader may abstain on a file that has unanswerable questions, and on no other.
"""

import dataclasses
import pathlib
import time

from absl import app, flags

from benchmarks.readers import marks, open_reader, read_sample, show, summary
from qa_models.inference.calibration import calibration_error

INPUTS = flags.DEFINE_list(
    "input", None, "Labelled files; FILE@4 is every fourth question.", required=True
)
READERS = flags.DEFINE_list("readers", ["compact"], "See benchmarks.readers.open_reader.")
EVERY = flags.DEFINE_integer("every", 1, "Use every nth question.")
CASES = flags.DEFINE_list("cases", ["asis"], "How questions are typed: asis, lower, upper.")
TUNED_ON = flags.DEFINE_integer("tuned_on", 0, "Also give F1 without this many first articles.")


def main(_: list[str]) -> None:
    for name in READERS.value:
        reader = open_reader(name)
        reader.answer("When?", "In 1932.")
        for path in INPUTS.value:
            examples = read_sample(path)[:: EVERY.value]
            abstain = not all(example.references for example in examples)
            for case in CASES.value:
                retype = {"asis": str, "lower": str.lower, "upper": str.upper}[case]
                typed = [dataclasses.replace(e, question=retype(e.question)) for e in examples]
                began = time.perf_counter()
                rows = marks(reader, typed, abstain=abstain)
                rate = len(rows) / (time.perf_counter() - began)
                correct, _, scores = zip(*rows, strict=True)
                row = {"reader": name, "input": pathlib.Path(path).name, "case": case}
                if TUNED_ON.value:
                    seen = list(dict.fromkeys(e.title for e in examples))[: TUNED_ON.value]
                    rest = [r for r, e in zip(rows, examples, strict=True) if e.title not in seen]
                    row["f1_on_the_rest"] = summary(rest)["f1"] if rest else None
                if not abstain:
                    row["calibration_error"] = calibration_error(scores, correct)
                show(**row, **summary(rows), questions_a_second=rate)


if __name__ == "__main__":
    app.run(main)
