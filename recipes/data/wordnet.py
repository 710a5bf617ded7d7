"""Synonyms and antonyms from WordNet 3.0's database files (Miller, 1995)."""

from pathlib import Path
from typing import NamedTuple

_PARTS_OF_SPEECH = ("noun", "verb", "adj", "adv")


class Thesaurus(NamedTuple):
    """For a word's commonest sense in each part of speech in which it is attested."""

    synonyms: dict[str, list[str]]
    antonyms: dict[str, list[str]]


def read_wordnet(folder: Path) -> Thesaurus:
    found = Thesaurus({}, {})
    for part in _PARTS_OF_SPEECH:
        synsets = {fields[0]: fields for fields in _lines(folder / f"data.{part}")}
        attested = [row for row in _lines(folder / f"index.{part}") if row[-int(row[2]) - 1] != "0"]
        senses = {row[0]: row[-int(row[2])] for row in attested}
        for word, sense in senses.items():
            fields = synsets[sense]
            alike = [one for one in _words(fields) if one != word and senses.get(one) == sense]
            opposite = [
                _words(synsets[fields[at + 1]])[0] for at, f in enumerate(fields) if f == "!"
            ]
            for table, words in zip(found, (alike, opposite), strict=True):
                if (words := [one for one in words if one.isalpha()]) and len(word) > 3:
                    table.setdefault(word, []).extend(words)
    return found


def _lines(path: Path) -> list[list[str]]:
    lines = path.read_text().splitlines()
    return [line.split(" | ")[0].split() for line in lines if not line.startswith(" ")]


def _words(synset: list[str]) -> list[str]:
    return [word.split("(")[0] for word in synset[4 : 4 + 2 * int(synset[3], 16) : 2]]
