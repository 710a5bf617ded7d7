"""Writes the synonym table that `qa_models.query_noise` reads."""

import json
import lzma
from pathlib import Path

from absl import app, flags

from qa_models.query_noise import SYNONYMS_PATH
from recipes.data.wordnet import read_wordnet

WORDNET = flags.DEFINE_string("wordnet", "/usr/share/wordnet", "WordNet 3.0's database files.")


def main(_: list[str]) -> None:
    synonyms = read_wordnet(Path(WORDNET.value)).synonyms
    SYNONYMS_PATH.write_bytes(lzma.compress(json.dumps(synonyms).encode()))


if __name__ == "__main__":
    app.run(main)
