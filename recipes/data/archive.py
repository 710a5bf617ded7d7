"""Keeps the written questions and the teacher's labels without their texts, or restores them.

`labels.jsonl.xz` has a line for each passage: its hash, and for each question its words (null for
one of SQuAD's, in their order), `spoilt`, `answerable`, `read`, and the start, length and
thousandths of probability of each answer.
"""

import hashlib
import json
import lzma
from pathlib import Path

from absl import app, flags

from recipes.data import parts
from recipes.data.parts import Row
from recipes.data.passages import prose_rows, squad_rows
from tfrecords import read_examples

LABELLED = flags.DEFINE_string("labelled", None, "The folder of labelled parts.", required=True)
TRAIN = flags.DEFINE_string("train", None, "To restore: SQuAD 1.1's training file.")
PROSE = flags.DEFINE_string("prose", None, "To restore: what recipes.data.prose wrote.")
flags.register_multi_flags_validator(
    [TRAIN, PROSE], lambda given: bool(given["train"]) == bool(given["prose"]), "Give both or none."
)

ARCHIVE = Path(__file__).with_name("labels.jsonl.xz")


def key(row: Row) -> str:
    """SQuAD has some paragraphs twice, with different questions."""
    real = [one["question"] for one in row.get("questions", ()) if "gold" in one]
    return hashlib.sha256(ascii((row["title"], row["text"], real)).encode()).hexdigest()[:10]


def strip(row: Row) -> list:
    questions = [
        [None if "gold" in one else one["question"], int("spoilt" in one), one["answerable"]]
        + one["read"]
        + [n for start, end, p in one["answers"] for n in (start, end - start, round(1000 * p))]
        for one in row["questions"]
    ]
    return [key(row), questions]


def restore(passage: Row, stripped: list[list]) -> Row:
    real, questions = iter(passage.get("questions", ())), []
    for text, spoilt, answerable, low, high, *flat in stripped:
        spans = zip(flat[::3], flat[1::3], flat[2::3], strict=True)
        one = next(real) if text is None else {"question": text}
        one = one | {"answerable": answerable, "read": [low, high]}
        one["answers"] = [[start, start + length, p / 1000] for start, length, p in spans]
        questions.append(one | {"spoilt": True} if spoilt else one)
    return passage | {"questions": questions}


def main(_: list[str]) -> None:
    folder = Path(LABELLED.value)
    if not (TRAIN.value and PROSE.value):
        rows = (row for path in sorted(folder.glob("*.jsonl")) for row in parts.read(path))
        lines = (json.dumps(strip(row), separators=(",", ":")) + "\n" for row in rows)
        ARCHIVE.write_bytes(lzma.compress("".join(lines).encode()))
        return
    squad = list(squad_rows(read_examples(TRAIN.value)))
    known = (*prose_rows(Path(PROSE.value)), *squad, *(row | {"questions": []} for row in squad))
    passages = {key(row): row for row in known}
    stored = [json.loads(line) for line in lzma.decompress(ARCHIVE.read_bytes()).splitlines()]
    if lost := sum(name not in passages for name, _ in stored):
        raise app.UsageError(f"{lost} of the {len(stored)} passages are in neither file.")
    folder.mkdir(parents=True)
    parts.write(folder / "all.jsonl", (restore(passages[name], one) for name, one in stored))


if __name__ == "__main__":
    app.run(main)
