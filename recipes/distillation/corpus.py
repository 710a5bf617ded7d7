"""The passages that questions are about, split into sentences, and SQuAD's own questions."""

import gzip
import json
import lzma
import re
from pathlib import Path
from typing import NamedTuple

from tfrecords.splits import is_held_out

_SENTENCE_END = re.compile(
    r"(?<![ .(][A-Z])(?<!\b(?:Mr|Ms|Dr|St|No|vs|Jr))(?<!\bMrs)(?<!\b[ei]\.[ge])"
    r"[.!?][\"'”’)\]]*\s+(?=[A-Z\"“(\[])"
)


class Passage(NamedTuple):
    title: str
    sentences: list[str]
    article: range  # Indices of the passages of the same article.


class Question(NamedTuple):
    passage_index: int
    sentence_index: int
    text: str


def split_sentences(text: str) -> list[str]:
    """Returns sentences that concatenate to `text`."""
    offsets = [0, *(match.end() for match in _SENTENCE_END.finditer(text)), len(text)]
    return [text[start:end] for start, end in zip(offsets, offsets[1:], strict=False)]


def find_sentence_index(sentences: list[str], offset: int) -> int:
    for index, sentence in enumerate(sentences):
        offset -= len(sentence)
        if offset < 0:
            return index
    return len(sentences) - 1


def read_corpus(squad_path: Path, prose_path: Path) -> tuple[list[Passage], list[Question]]:
    """Reads SQuAD's training file and the prose, without the held-out titles."""
    passages: list[Passage] = []
    questions: list[Question] = []
    for article in json.loads(gzip.decompress(squad_path.read_bytes()))["data"]:
        if is_held_out(article["title"]):
            continue
        indices = range(len(passages), len(passages) + len(article["paragraphs"]))
        for index, paragraph in zip(indices, article["paragraphs"], strict=True):
            sentences = split_sentences(paragraph["context"])
            passages.append(Passage(article["title"].replace("_", " "), sentences, indices))
            for qa in paragraph["qas"]:
                sentence_index = find_sentence_index(sentences, qa["answers"][0]["answer_start"])
                questions.append(Question(index, sentence_index, qa["question"].strip()))
    for line in lzma.decompress(prose_path.read_bytes()).splitlines():
        rows = [row for row in json.loads(line)["passages"] if not is_held_out(row["title"])]
        indices = range(len(passages), len(passages) + len(rows))
        passages += [Passage(row["title"], split_sentences(row["text"]), indices) for row in rows]
    return passages, questions


def read_questions(path: Path) -> list[Question]:
    """Reads lines of passage index, sentence index and question, separated by tabs."""
    data = lzma.decompress(path.read_bytes()) if path.suffix == ".xz" else path.read_bytes()
    rows = (line.split("\t") for line in data.decode().split("\n") if line)
    return [Question(int(passage), int(sentence), text) for passage, sentence, text in rows]
