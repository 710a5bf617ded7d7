"""What an answer may not cut, leave open or run out of."""

from qa_models.backends import Tensor, ops
from qa_models.inference.passages import Passages
from qa_models.inference.patterns import Matches, Spelt
from qa_models.text.words import changes, count_up

# RE2 patterns over words with their leads. Letters are of scripts with spaces around names.
_CHARACTER = r"[0-9A-Za-z\x{C0}-\x{24F}\x{370}-\x{52F}]"
_LEAD = r"[ \n\f]"
_PART = f"{_CHARACTER}+"
_JOINED = rf"(?:{_PART}(?:[-._+/\\]+{_PART})*)"
_FOLDER = rf"{_JOINED}(?:(?: \(?\w+\)?){{1,2}}\\{_JOINED})*"  # With spaces only before a backslash.
_AMOUNT = r"\d+(?:[.,:]\d+)*"
_IN_URL = rf"(?:{_CHARACTER}|[-._~:/?#@!$&*+,;=%]|\(\w*\))"
_MIXED = r"(?:[A-Z][A-Z0-9]*[-/]\d|\d+[-/][A-Z]+\d|[A-Z]+\d+[-/][A-Z])"
# Where two match at one place, the earlier wins.
UNITS = {
    "URL": rf"(?:[a-z][a-z0-9+]*://|www\.){_IN_URL}*(?:{_PART}|[/=_]|\(\w*\))",
    "address": rf"{_PART}(?:[-._+'%]{_PART})*@{_JOINED}",
    "Windows path": rf"(?:\b[A-Za-z]:|%\w+%|\\)?{_JOINED}?(?:\\(?:{_FOLDER}|\.\w+))+\\?",
    "path": rf"\B(?:~|\.\.?)?(?:/\.?{_JOINED})+/?",
    "telephone": rf"(?:{_LEAD}\+\d{{1,3}}[ -]?)?\(\d{{2,5}}\) ?\d{{3,4}}[- ]\d{{3,4}}",
    "telephone abroad": rf"{_LEAD}\+\d{{1,3}}(?:[ -]\d{{1,5}}){{2,5}}",
    "clause": rf"\b{_AMOUNT}[A-Za-z]?(?:\(\w{{1,4}}\))+",
    "option": rf"\B--{_JOINED}",
    "name with a dot or underscore": rf"_*{_JOINED}(?:_+{_JOINED}_*|\.[a-z]{_JOINED})(?:\(\))?",
    "UUID": r"\b[0-9a-f]{8}(?:-[0-9a-f]{4,12}){4}\b",
    "date or code of three numbers": rf"\b\d+(?:[-/]\d+){{2,}}(?:T{_AMOUNT}Z?)?\b",
    "code": rf"\b(?:[A-Z0-9]+[-/])*{_MIXED}[A-Z0-9]*(?:[-/.][A-Z0-9]+)*\b",
    "loss in a table": rf"\f[$€£]? ?\({_AMOUNT}\)%?",
    "signed number": rf"(?:(?:{_LEAD}[-+−–±]|\B[-−]\b)\$?|\$-?|#)\.?{_AMOUNT}%?",
    "number": r"\d+(?:[.,:]\d+)+%?|\d%",
}
_UNIT = "|".join(UNITS.values())
_LIST = r"\f[^\f\n]*\n[^\f]*[^\f.,;]"
_PAIRS = {"(": ")", "[": "]", "{": "}", "“": "”", "«": "»"}
_NESTING = 2


def _enclosed(depth: int) -> str:
    """A pair of brackets or quotes within one block, around pairs of less depth."""
    plain = r'[^()\[\]{}“”«»"\f]'
    inside = f"(?:{plain}|{_enclosed(depth - 1)})*" if depth > 1 else f"{plain}*"
    pairs = [rf"\x{{{ord(a):X}}}{inside}\x{{{ord(b):X}}}" for a, b in _PAIRS.items()]
    return "|".join([*pairs, rf'\B"{plain.replace("[^", "[^ ")}{inside}"'])


class SpanRules:
    """The rules for some passages. Every tensor is flat.

    Attributes:
        units: Addresses, paths, identifiers and numbers, which an answer has whole or not at all.
    """

    def __init__(self, passages: Passages, max_words: Tensor) -> None:
        text = Spelt(passages)
        self.units = text.find(_UNIT)
        self._lists = text.find(_LIST)
        self._pairs = [text.find(_enclosed(depth + 1)) for depth in range(_NESTING)]
        self._places = ops.arange(ops.size(passages.ids.values))

        opens_block = passages.are(r"\f.*") | changes(passages.ids.value_rowids())
        self._items = count_up(opens_block | passages.are(r"\n.*"))
        self._block_ends = ops.gather(
            ops.concat([ops.find_nonzero(opens_block)[1:], [ops.size(opens_block)]], axis=0),
            count_up(opens_block),
        )
        # A unit counts as one word, and a punctuation mark as none.
        is_word = ~passages.are(r"\s?[\p{P}\p{S}]+") | (self.units.last > self._places)
        counts = ops.cast(is_word & (self.units.first == self._places), ops.int32)
        self._through = ops.cumsum(counts)
        self._most = self._through - counts + ops.gather(max_words, passages.word_question_index())
        # A run of nothing but punctuation is not endless either.
        self._furthest = (
            self.units.last + 1 + 8 * ops.gather(max_words, passages.word_question_index())
        )
        self._furthest = (
            ops.gather(self.units.last, ops.minimum(self._furthest, self._block_ends - 1)) + 1
        )

    def limits(self) -> Tensor:
        """Just past the last word at which an answer may end, if it starts at each word."""
        longest = ops.searchsorted(self._through, self._most, side="right")
        return ops.minimum(longest, self._furthest)

    def complete(self, last: Tensor) -> tuple[Tensor, Tensor, Tensor]:
        """Mends the span from each word to its `last`: its first word, its last, whether it fits.

        A bracket or quote is closed or left out, whichever changes fewer words. A span over two
        items of a list becomes the list, whatever its length.
        """
        first = self._places
        for pairs in self._pairs:
            first, last = _balance(first, last, pairs)
        first, last = ops.gather(self.units.first, first), ops.gather(self.units.last, last)
        fits = ops.gather(self._through, last) <= ops.gather(self._most, first)
        is_list = ops.gather(self._items, first) != ops.gather(self._items, last)
        return (
            ops.where(is_list, ops.gather(self._lists.first, first), first),
            ops.where(is_list, ops.gather(self._lists.last, last), last),
            fits | is_list,
        )


def _balance(first: Tensor, last: Tensor, pairs: Matches) -> tuple[Tensor, Tensor]:
    opener, closer = (ops.gather(ends, last) for ends in pairs)
    is_open = (opener >= first) & (closer > last)
    leads = (opener == first) & (last > first)
    trims = is_open & (closer - last > ops.where(leads, 1, last - opener + 1)) & (last > first)
    first = ops.where(trims & leads, first + 1, first)
    last = ops.where(trims, ops.where(leads, last, opener - 1), ops.where(is_open, closer, last))

    opener, closer = (ops.gather(ends, first) for ends in pairs)
    is_open = (closer <= last) & (opener < first)
    trails = (closer == last) & (last > first)
    trims = is_open & (first - opener > ops.where(trails, 1, closer - first + 1)) & (last > first)
    last = ops.where(trims & trails, last - 1, last)
    first = ops.where(
        trims, ops.where(trails, first, closer + 1), ops.where(is_open, opener, first)
    )
    return first, last
