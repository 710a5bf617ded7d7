"""Removes training text that overlaps with the documents that passage search is evaluated on."""

import argparse
import json
import lzma
import re
from collections.abc import Iterator
from pathlib import Path

from qa_models import read_documents

NGRAM_WORDS = 8
# Sources of the prose that are also part of an evaluation collection.
EXCLUDED_SOURCES = frozenset(
    {
        "postgresql",
        "debian handbook",
        "debian policy",
        "github policies",
        "basecamp policies",
        "licences",
    }
)


def iterate_ngrams(text: str) -> Iterator[int]:
    words = re.findall(r"\w+", text.lower())
    return map(hash, zip(*(words[offset:] for offset in range(NGRAM_WORDS)), strict=False))


def read_jsonl(path: Path) -> list[dict]:
    return [json.loads(line) for line in lzma.decompress(path.read_bytes()).splitlines()]


def write_jsonl(path: Path, rows: list[dict]) -> None:
    path.write_bytes(lzma.compress("\n".join(map(json.dumps, rows)).encode(), preset=2))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    for name in ("prose", "constructed", "documents", "output_directory"):
        parser.add_argument(f"--{name}", type=Path, required=True)
    flags = parser.parse_args()

    ngrams = {
        ngram
        for document in read_documents(flags.documents)
        for ngram in iterate_ngrams(document.text)
    }
    articles = [row for row in read_jsonl(flags.prose) if row["source"] not in EXCLUDED_SOURCES]
    for article in articles:
        article["passages"] = [
            p for p in article["passages"] if ngrams.isdisjoint(iterate_ngrams(p["text"]))
        ]
    constructed = [
        row
        for row in read_jsonl(flags.constructed)
        if ngrams.isdisjoint(iterate_ngrams(row["context"]))
    ]
    write_jsonl(flags.output_directory / "prose.jsonl.xz", articles)
    write_jsonl(flags.output_directory / "constructed.jsonl.xz", constructed)
    passage_count = sum(len(article["passages"]) for article in articles)
    print(f"Kept {passage_count} passages and {len(constructed)} constructed examples.")


if __name__ == "__main__":
    main()
