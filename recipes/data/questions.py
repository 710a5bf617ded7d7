"""Writes questions about prose and SQuAD's paragraphs, and gathers SQuAD's own. Needs PyTorch.

A row is a passage with its `questions`. Each of those has the `place` that it was asked about,
and a `gold` answer if a person asked it.
"""

import collections
import itertools
import random
from pathlib import Path
from typing import Any

import torch
import transformers
from absl import app, flags

from qa_models.documents import sentence_spans
from recipes.data import parts, t5, variations
from recipes.data.parts import Row
from recipes.data.passages import prose_rows, squad_rows
from tfrecords import read_examples
from tfrecords.splits import is_held_out

TRAIN = flags.DEFINE_string("train", None, "SQuAD 1.1's training file.", required=True)
PROSE = flags.DEFINE_string("prose", None, "What recipes.data.prose wrote.", required=True)
WRITER = flags.DEFINE_string("writer", None, "What recipes.data.writer wrote.", required=True)
OUTPUT = flags.DEFINE_string("output", None, "The folder to write.", required=True)
PARTS = flags.DEFINE_integer("parts", 36, "How many thousand passages to ask about.")

PASSAGES_IN_A_PART, PLACES_IN_A_PASSAGE = 1000, 2
BATCH, SAMPLES, STEPS, COMMON_TOKENS, MIN_P = 96, 3, 19, 2500, 0.06
# What people ask of manuals and forums more often than SQuAD's workers asked it of Wikipedia.
OPENINGS = (
    "How do,How can,How do you,How does,Why,Why does,What happens,What should,What can,What do,"
    "How long,How much,When should,Where can,Who can,What are,What does,What is the reason"
)
OPENING_SHARE = 0.14
SPOILT, SPOILT_REAL = 0.1, 0.3  # The shares of questions that are also asked as a near miss.


def places(text: str, chance: random.Random) -> list[list[int]]:
    """Some stretches of one long sentence or a few short ones."""
    found: list[list[int]] = []
    for start, end in sentence_spans(text):
        if found and end - found[-1][0] < 200:
            found[-1][1] = end
        else:
            found.append([start, end])
    found = [[a, b] for a, b in found if 60 < b - a < 330 and not text[a:b].endswith("?")]
    return chance.sample(found, min(len(found), PLACES_IN_A_PASSAGE))


def ask(model: Any, tokenizer: Any, common: torch.Tensor, prompts: list[str]) -> list[list[str]]:
    """The different whole questions that are drawn for each prompt."""
    openings = t5.encode(tokenizer, OPENINGS.split(","))
    openings = torch.nn.functional.pad(openings, (0, STEPS - openings.shape[1]))
    openings[openings <= tokenizer.eos_token_id] = t5.FREE
    written: list[list[str]] = [[] for _ in prompts]
    lengths = torch.tensor([len(ids) for ids in tokenizer(prompts).input_ids])
    for rows in lengths.argsort().split(BATCH):
        forced = openings[torch.randint(len(openings), (len(rows), SAMPLES))]
        forced[torch.rand(len(rows), SAMPLES) >= OPENING_SHARE] = t5.FREE
        ids = t5.encode(tokenizer, [prompts[row] for row in rows])
        tokens = t5.sample(model, ids, forced, common, MIN_P)
        tokens[(tokens == tokenizer.eos_token_id).cumsum(-1) > 0] = 0
        for row, samples in zip(rows, tokens, strict=True):
            usable = samples[(samples != tokenizer.unk_token_id).all(-1)]
            texts = dict.fromkeys(tokenizer.backend_tokenizer.decode_batch(usable.tolist()))
            written[row] = [text for text in texts if text.endswith("?") and text.count(" ") > 1]
    return written


def with_near_misses(row: Row, share: float, chance: random.Random) -> Row:
    spoilt = [
        {"question": changed, "place": one["place"], "spoilt": True}
        for one in row["questions"]
        if chance.random() < share
        and (changed := variations.spoil(one["question"], row["text"], chance)) != one["question"]
    ]
    return row | {"questions": row["questions"] + spoilt}


def main(_: list[str]) -> None:
    folder, examples = Path(OUTPUT.value), read_examples(TRAIN.value)
    real = list(squad_rows(examples))
    size = PASSAGES_IN_A_PART
    for path in parts.missing(folder, (f"real-{n:03}.jsonl" for n in range(-(-len(real) // size)))):
        chance, first = random.Random(path.name), int(path.stem[-3:]) * size
        parts.write(path, (with_near_misses(r, SPOILT_REAL, chance) for r in real[first:][:size]))

    passages = [row for row in real if not is_held_out(row["title"])]
    passages += prose_rows(Path(PROSE.value))
    random.Random(0).shuffle(passages)
    model = t5.load(WRITER.value).eval().to(torch.bfloat16)
    tokenizer = transformers.AutoTokenizer.from_pretrained(WRITER.value)
    tokens = tokenizer([e.question for e in examples if not is_held_out(e.title)][::3]).input_ids
    counts = collections.Counter(itertools.chain.from_iterable(tokens))
    common = torch.tensor([token for token, _ in counts.most_common(COMMON_TOKENS)])

    for path in parts.missing(folder, (f"written-{n:03}.jsonl" for n in range(PARTS.value))):
        chance, number = random.Random(path.name), int(path.stem[-3:])
        torch.manual_seed(number)
        rows: list[Row] = [row | {"questions": []} for row in passages[number * size :][:size]]
        chosen = [(row, place) for row in rows for place in places(row["text"], chance)]
        prompts = [t5.prompt(r["title"].replace("_", " "), r["text"][a:b]) for r, (a, b) in chosen]
        for (row, place), texts in zip(chosen, ask(model, tokenizer, common, prompts), strict=True):
            reworded = (variations.reword(text, chance) for text in texts)
            row["questions"] += [{"question": text, "place": place} for text in reworded]
        parts.write(path, (with_near_misses(row, SPOILT, chance) for row in rows))
        print(f"{path.name}: {sum(len(row['questions']) for row in rows)} questions", flush=True)


if __name__ == "__main__":
    app.run(main)
