"""Decides whether a hyphen at a line's end belongs to its word. In doubt it stays."""

import functools
import gzip
import json
import re
from collections.abc import Callable
from importlib import resources

from qa_models.documents.pdf_lines import HYPHEN

_WORD = re.compile(rf"[\w{HYPHEN}-]+")
_BROKEN = re.compile(rf"(?<!\S)[^\s{HYPHEN}]*{HYPHEN}\S*")
_PLAIN = re.compile(rf"\W*([^\W\d_]+){HYPHEN}([^\W\d_]+)(?:['’]s)?\W*")
_SHORTEST_HALF = 4  # Shorter words, such as "in" and "the", are also the ends of other words.


def make_mender(whole: str) -> Callable[[str], str]:
    """A function that replaces each `HYPHEN` in a text, by how `whole` spells its other words."""
    own = set(_WORD.findall(whole.lower()))

    def is_word(word: str) -> bool:
        return word in own or word in _common_words()

    def mend(broken: re.Match[str]) -> str:
        plain = _PLAIN.fullmatch(broken[0])  # Not a number, an address or an identifier.
        if plain and plain[2] in ("and", "or") and not is_word(plain[1].lower() + plain[2]):
            return broken[0].replace(HYPHEN, "- ")  # As in "pre- and post-war".
        is_soft = False
        if plain and not plain[2].istitle():
            halves = plain[1].lower(), plain[2].lower()
            is_compound = len(halves[0]) >= _SHORTEST_HALF and all(map(is_word, halves))
            is_guessed = plain[2].islower() and len(plain[1]) > 1 and not is_compound
            is_guessed &= not plain[1].isupper()
            is_soft = "-".join(halves) not in own and (is_word("".join(halves)) or is_guessed)
        return broken[0].replace(HYPHEN, "" if is_soft else "-")

    return lambda text: _BROKEN.sub(mend, text) if HYPHEN in text else text


@functools.cache
def _common_words() -> frozenset[str]:
    packed = resources.files("qa_models").joinpath("pretrained/vocabulary.json.gz").read_bytes()
    return frozenset(json.loads(gzip.decompress(packed))["tokens"])
