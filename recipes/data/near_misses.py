"""Questions and sentences that resemble a true one but are about something else."""

import re

from recipes.data.phrases import Phrases

_NUMBER, _NAME = r"\b\d+\b", r"(?<=[a-z,] )[A-Z]\w+(?: [A-Z]\w+)*"
_AUXILIARY = r"\b(?:is|are|was|were|can|should|will|has|have|had|does|did|do)\b"
_ASKING = (
    r"(?i)\b(?:how (?:many|much|long|old)|(?:what|which)(?: (?:year|kind of|type of))?|who(?:m|se)?"
    r"|when|where|why|how)\b"
)


def subjects(question: str, sentence: str) -> list[str]:
    """The names and numbers that a question shares with its answer's sentence."""
    return [one for one in re.findall(f"{_NAME}|{_NUMBER}", question) if one in sentence]


def swap(text: str, old: str, new: str) -> str:
    return re.sub(rf"(?<!\w){re.escape(old)}(?!\w)", lambda _: new, text)


def misask(question: str, sentence: str, passage: str, phrases: Phrases) -> str | None:
    """The question with another subject, an opposite or a negation: `sentence` leaves it open."""
    chance, options = phrases.chance, []
    for old in subjects(question, sentence):
        near = re.findall(_NUMBER if old.isdigit() else _NAME, passage)
        near = [one for one in near if one not in sentence and one not in question]
        new = chance.choice(near) if near and chance.random() < 0.6 else phrases.like(old)
        options += [swap(question, old, new)] * 2
    for word in re.findall(r"[a-z]+", question):
        if word in sentence and (opposites := phrases.thesaurus.antonyms.get(word)):
            new = chance.choice(opposites)
            options += [swap(question, word, new)] * 2 * (new not in sentence)
    if not re.search(r"\b(?:not?|never|cannot)\b|n't", question + " " + sentence):
        negation = chance.choice([" not", " not", " never", "n't", " no longer"])
        options.append(re.sub(_AUXILIARY, rf"\g<0>{negation}", question, count=1))
    options = [option for option in options if option != question]
    return chance.choice(options) if options else None


def twin(question: str, sentence: str, answer: str, phrases: Phrases) -> str | None:
    """A sentence that gives another answer about another subject."""
    chance, others = phrases.chance, subjects(question, sentence)
    others = [one for one in others if one not in answer]
    if others and answer in sentence and len(sentence) < 260 and chance.random() < 0.5:
        text = sentence.replace(answer, phrases.like(answer))
    else:
        text = statement(question, phrases.like(answer))
        words = [
            word for word in re.findall("[a-z]+", question) if word in phrases.thesaurus.antonyms
        ]
        if words and (not others or chance.random() < 0.5):
            word = chance.choice(words)
            text = swap(text, word, chance.choice(phrases.thesaurus.antonyms[word]))
        elif not others:
            return None
    for old in others:
        text = swap(text, old, phrases.like(old))
    return text


def statement(question: str, answer: str) -> str:
    """A rough sentence that gives `answer` in the question's own words."""
    text = question.rstrip("? ")
    moved = re.fullmatch(
        rf"(?:\w+ )?({_ASKING[4:]})(?: \w+){{0,2}}? ({_AUXILIARY}) (.+)", text, re.I
    )
    if moved and (moved[2].startswith("d") or len(answer) % 2):
        link = " in" * (moved[1].lower() in ("when", "where", "what year"))
        verb = "" if moved[2].startswith("d") or link else f" {moved[2]}"
        text = f"{moved[3]}{verb}{link} {answer}"
    else:
        text = re.sub(_ASKING, lambda _: answer, text, count=1)
    return text[:1].upper() + text[1:] + "."


def paraphrase(question: str, phrases: Phrases) -> str:
    """The question with a synonym, so that a changed word alone does not mean "no answer"."""
    synonyms = phrases.thesaurus.synonyms
    if not (words := [word for word in re.findall(r"\b[a-z]+\b", question) if word in synonyms]):
        return question
    word = phrases.chance.choice(words)
    return swap(question, word, phrases.chance.choice(synonyms[word]))
