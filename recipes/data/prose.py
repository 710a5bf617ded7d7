"""Cut openly licensed prose into passages, leaving out whatever resembles a scored file."""

import json
import random
import re
from collections.abc import Iterable, Iterator
from pathlib import Path

from absl import app, flags

import tfrecords
from recipes.data.sources import POST_END, SOURCES, Source
from tfrecords.splits import is_held_out

FOLDER = flags.DEFINE_string("sources", None, "The folder that holds SOURCES.", required=True)
TRAIN = flags.DEFINE_string("train", None, "The labelled training file.", required=True)
SCORED = flags.DEFINE_list("scored", None, "Every file that readers are scored on.", required=True)
OUTPUT = flags.DEFINE_string("output", None, "The JSON Lines file to write.", required=True)

SHARED_WORDS = 8  # A passage that has so many words in a row in common with a text is a copy of it.
FEWEST_WORDS, MOST_WORDS = 25, 260
FEWEST_PASSAGES, ARTICLE_PASSAGES = 5, 24


def runs(text: str) -> set[int]:
    words = re.findall(r"\w+", text.lower())
    return set(map(hash, zip(*(words[i:] for i in range(SHARED_WORDS)), strict=False)))


def is_prose(text: str) -> bool:
    words = text.split()
    plain = sum(word.strip(".,;:!?()\"'“”’").isalpha() for word in words)
    sentences = len(re.findall(r"[.?!](?:\s|$)", text))
    sized = FEWEST_WORDS <= len(words) <= MOST_WORDS
    return sized and plain > 0.75 * len(words) and sentences * 70 >= len(words)


def passages(blocks: Iterable[str], chance: random.Random) -> Iterator[str]:
    """Neighbouring blocks, joined until they reach a length that is drawn anew each time."""
    words: list[str] = []
    wanted = chance.randint(40, 130)
    for block in [*blocks, POST_END]:
        if block == POST_END or len(words) >= wanted or len(words + block.split()) > MOST_WORDS:
            yield " ".join(words)
            words, wanted = [], chance.randint(40, 130)
        words += block.split()


def articles(folder: Path, source: Source, banned: set[int]) -> Iterator[list[dict[str, str]]]:
    """Groups of passages, none of them small: short documents are put together."""
    seen: set[int] = set()
    chance, group = random.Random(0), []
    paths = sorted(folder.glob(source.files))
    for path in chance.sample(paths, len(paths)):
        for title, blocks in source.read(path):
            texts = list(filter(is_prose, passages(blocks, chance)))
            if source is SOURCES["wikipedia"] and len(texts) < FEWEST_PASSAGES:
                continue
            for text in texts:
                own = runs(text)
                if banned.isdisjoint(own) and 2 * len(own & seen) < len(own):
                    seen |= own
                    group.append({"title": " ".join(title.split()), "text": text})
                if len(group) == ARTICLE_PASSAGES:
                    yield group
                    group = []
            if len(group) >= FEWEST_PASSAGES:
                yield group
                group = []


def main(_: list[str]) -> None:
    scored = [e for e in tfrecords.read_examples(TRAIN.value) if is_held_out(e.title)]
    scored += [e for path in SCORED.value for e in tfrecords.read_examples(path)]
    banned = set().union(*map(runs, {example.context for example in scored}))
    titles = {example.title.replace("_", " ") for example in scored}
    with open(OUTPUT.value, "w", encoding="utf-8") as file:
        for name, source in SOURCES.items():
            found = list(articles(Path(FOLDER.value), source, banned))
            count = 0
            for group in random.Random(0).sample(found, len(found)):
                about_scored = name == "wikipedia" and titles & {one["title"] for one in group}
                if count < source.passages and not about_scored:
                    print(json.dumps({"source": name, "passages": group}), file=file)
                    count += len(group)
            print(f"{name}: {count} passages", flush=True)


if __name__ == "__main__":
    app.run(main)
