"""Rewords a question as a user would put it, or changes it so that it may have no answer."""

import random
import re

_ASKERS = ("the author", "the author", "the writer", "the user", "the poster", "the person")
_THIRD_PERSON = {"am": "is", "do": "does", "have": "has", "don't": "doesn't"}
_PAIRS = (
    "first last,most least,largest smallest,highest lowest,before after,more less,begin end,"
    "start stop,increase decrease,increased decreased,won lost,win lose,north south,east west,"
    "early late,old new,oldest newest,best worst,good bad,high low,large small,long short,"
    "always never,allowed forbidden,accept reject,include exclude,enable disable,add remove,"
    "open close,buy sell,born killed,support oppose,maximum minimum,common rare,major minor,"
    "public private,like dislike,with without,above below,inside outside,required optional"
)
_OPPOSITES = {a: b for p in map(str.split, _PAIRS.split(",")) for a, b in (p, p[::-1])}
_VERBS = r"\b(?:is|are|was|were|can|should|will|has|does|did)\b"
_NUMBER, _NAME, _WORD = r"\b\d+\b", r"(?<=[a-z,] )[A-Z]\w+(?: [A-Z]\w+)*", r"(?<= )[a-z]{6,}\b"


def reword(question: str, chance: random.Random) -> str:
    """A manual's "you" is its reader's "I", and a post's "I" is its reader's "the author"."""
    if re.search(r"\b(?:I|my)\b(?<![A-Z]\w\w I)(?<![A-Z]\w\w\w I)", question):
        if chance.random() < 0.7:
            asker = chance.choice(_ASKERS)
            question = re.sub(
                r"\b(am|do|have|don't) I\b", lambda m: f"{_THIRD_PERSON[m[1]]} I", question
            )
            question = re.sub(r"\bI\b(?!')", asker, question, count=1)
            if asker not in question:
                question = re.sub(r"\bmy\b", f"{asker}'s", question, count=1)
            for old, new in (("I", "they"), ("my", "their"), ("me", "them")):
                question = re.sub(rf"\b{old}\b", new, question)
    elif "you" in question and chance.random() < 0.6:
        question = question.replace("are you ", "am I ").replace("you are ", "I am ")
        question = re.sub(
            r"\b(to|for|let|lets|give|gives|help|tell|allows?) you\b", r"\1 me", question
        )
        question = re.sub(r"\byour\b", "my", re.sub(r"\byou\b(?!')", "I", question))
    return question


def spoil(question: str, paragraph: str, chance: random.Random) -> str:
    """Changes a number, a name or a word, or negates. Whether an answer is left is not known."""

    def swap(pattern: str, choices: list[str]) -> list[str]:
        places = list(re.finditer(pattern, question))
        if not places or not (choices := [c for c in choices if c not in question]):
            return []
        place = chance.choice(places)
        return [question[: place.start()] + chance.choice(choices) + question[place.end() :]]

    numbers = [str(int(n) + chance.randint(1, 12)) for n in re.findall(_NUMBER, question)]
    turned = [w for w in question.rstrip("?").split() if w in _OPPOSITES]
    options = [
        *swap(_NUMBER, re.findall(_NUMBER, paragraph) + numbers) * 3,
        *swap(_NAME, re.findall(_NAME, paragraph)) * 3,
        *swap(_WORD, re.findall(_WORD, paragraph)) * 2,
        *[re.sub(rf"\b{w}\b", _OPPOSITES[w], question, count=1) for w in turned[:1]] * 4,
        re.sub(_VERBS, chance.choice([r"\g<0> not", r"\g<0> never"]), question, count=1),
    ]
    return chance.choice(options)
