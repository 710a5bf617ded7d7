"""Forms, tables, lists and instructions whose answers are known because they are made up here.

Each maker returns a question and a text, in which the answer stands between `OPEN` and `CLOSE`. A
text without them has no answer.
"""

from collections.abc import Callable

from recipes.data.fields import FIELDS, Field
from recipes.data.phrases import Phrases

OPEN, CLOSE = "\x02", "\x03"
_ABSENT = 0.2  # The share of questions that ask for what the text lacks.
_MARKERS = ("- ", "* ", "• ", "{}. ", "{}) ")

Made = tuple[str, str]


def _marked(text: str, is_answer: bool = True) -> str:
    return f"{OPEN}{text}{CLOSE}" if is_answer else text


def _capital(text: str) -> str:
    at = int(text.startswith(OPEN))
    return text[:at] + text[at : at + 1].upper() + text[at + 1 :]


def _fields(phrases: Phrases, count: int) -> list[Field]:
    """Common fields, and some that only their name tells apart."""
    return [
        field if phrases.chance.random() < 0.75 else Field(field.kind, [phrases.draw("thing")], [])
        for field in phrases.chance.sample(FIELDS, count)
    ]


def _wanted(phrases: Phrases, count: int, absent: float = _ABSENT) -> tuple[int, int]:
    """Which of `count` things to ask about, and how many of them to write down."""
    is_absent = phrases.chance.random() < absent
    return (count - 1, count - 1) if is_absent else (phrases.chance.randrange(count), count)


def _ask(phrases: Phrases, field: Field, written: str, of: str = "") -> str:
    pick = phrases.chance.choice
    if field.questions and phrases.chance.random() < 0.4:
        question = pick(field.questions)
        if not of or " it" in question:
            return question.replace(" it", f" {of}", 1) if of else question
    name = pick([written, written, pick(field.names)])
    opening = {"person": "Who", "company": "Who", "date": pick(["When", "What"])}.get(field.kind)
    forms = ["{0} is the {1} of {2}?", "{0} is {2}'s {1}?", "{0} is the {1} for {2}?", "{2} {1}"]
    forms = forms if of else ["{0} is the {1}?", "{0} is the {1}?", "{0} was the {1}?", "{1}?"]
    return pick(forms).format(opening or "What", name, of)


def form(phrases: Phrases) -> Made:
    """Lines of a name and a value."""
    pick, fields = phrases.chance.choice, _fields(phrases, phrases.chance.randint(3, 10))
    wanted, count = _wanted(phrases, len(fields))
    names = [pick(field.names) for field in fields]
    case, colon = (
        pick([_capital, _capital, str.title, str.upper]),
        pick([": "] * 5 + [" | ", " = "]),
    )
    lines = [
        case(names[row]) + colon + _marked(phrases.draw(fields[row].kind), row == wanted)
        for row in range(count)
    ]
    heading = pick([[], [phrases.draw("thing").upper()], [phrases.draw("company"), ""]])
    return _ask(phrases, fields[wanted], names[wanted]), "\n".join(heading + lines)


def _draw_table(phrases: Phrases, rows: list[list[str]]) -> str:
    style = phrases.chance.choice(["bars", "bars", "markdown", "tabs"])
    lines = [("\t" if style == "tabs" else " | ").join(row) for row in rows]
    if style == "markdown":
        lines = [f"| {line} |" for line in lines]
        lines.insert(1, "|---" * len(rows[0]) + "|")
    return "\n".join(lines)


def listing(phrases: Phrases) -> Made:
    """A table with a row for each product or person, asked for a cell or for a cell's row."""
    chance, fields = phrases.chance, _fields(phrases, phrases.chance.randint(2, 3))
    labels = phrases.several(chance.choice(["name", "person", "thing"]), chance.randint(3, 5))
    row, count = _wanted(phrases, len(labels))
    column, names = chance.randrange(len(fields)), [chance.choice(f.names) for f in fields]
    noun = chance.choice(["item", "product", "name", "plan", "type", "model", "service"])
    cells = [[label, *(phrases.draw(field.kind) for field in fields)] for label in labels]
    if is_reverse := chance.random() < 0.22:
        named = chance.choice(["", f"a {names[column]} of "])
        question = f"Which {noun} has {named}{cells[row][column + 1]}?"
    else:
        of = chance.choice([labels[row], f"the {labels[row]} {noun}"])
        question = _ask(phrases, fields[column], names[column], of)
    at = 0 if is_reverse else column + 1
    cells[row][at] = _marked(cells[row][at])
    return question, _draw_table(phrases, [list(map(_capital, [noun, *names])), *cells[:count]])


def accounts(phrases: Phrases) -> Made:
    """A table of amounts, with a column for each year."""
    chance, pick = phrases.chance, phrases.chance.choice
    latest, stem = chance.randint(1995, 2034), phrases.draw("thing")
    years = [str(latest - back) for back in range(chance.randint(2, 3))][:: pick([1, 1, -1])]
    labels = [f"{pick(['total', 'net', 'other'])} {stem}", stem][: chance.randint(0, 2)]
    labels = list(dict.fromkeys(labels + phrases.several("thing", chance.randint(2, 4))))
    chance.shuffle(labels)
    (row, count), column = _wanted(phrases, len(labels)), chance.randrange(len(years))
    kinds = [pick(["amount"] * 5 + ["percent"]) for _ in labels]
    rows = [
        [_capital(labels[r])]
        + [_marked(phrases.draw(kinds[r]), (r, c) == (row, column)) for c in range(len(years))]
        for r in range(count)
    ]
    period = pick(["{}", "{}", "{}", "FY {}", "June 30, {}", "31 March {}"])
    header = [["", *map(period.format, years)]]
    header += pick([[], [], [["", *[pick(["$m", "£000", "(in millions)"])] * len(years)]]])
    opening = pick(["What was the", "What is the", "How much was the", "What were the"])
    ending = pick(["{} in {}?", "{} for {}?", "amount of {} in {}?", "{1} {0}?", "{} as of {}?"])
    question = f"{opening} {ending.format(labels[row], years[column])}"
    return question, _draw_table(phrases, header + rows)


def _enumerate(phrases: Phrases, opening: str, items: list[str], is_answer: bool) -> str:
    chance = phrases.chance
    if chance.random() < 0.5:
        last = chance.choice([" and ", ", and ", " or "])
        return f"{opening} {_marked(', '.join(items[:-1]) + last + items[-1], is_answer)}."
    marker = chance.choice(_MARKERS)
    items = list(map(_capital, items)) if chance.random() < 0.5 else items
    rest = "".join(f"\n{marker.format(n)}{item}" for n, item in enumerate(items[1:], 2))
    return f"{opening}:\n{marker.format(1)}{_marked(items[0] + rest, is_answer)}\n"


def lists(phrases: Phrases) -> Made:
    """Lists of things or of duties, down the page or along a sentence, asked for whole."""
    pick, blocks, questions = phrases.chance.choice, [], []
    subjects = phrases.several(pick(["thing", "name"]), phrases.chance.randint(2, 3))
    wanted, count = _wanted(phrases, len(subjects))
    for index, subject in enumerate(subjects):
        if phrases.chance.random() < 0.35:
            items = phrases.several("action", phrases.chance.randint(2, 4))
            verb = pick(["promises", "needs", "undertakes", "plans", "has", "agrees"])
            items[1:] = [pick(["to ", "to ", ""]) + item for item in items[1:]]
            opening = f"The {subject} {verb} to"
            question = f"What does the {subject} {verb[:-1].replace('ha', 'have')} to do?"
        else:
            items = phrases.several(pick(["thing", "thing", "name"]), pick([2, 3, 4, 5, 7, 11]))
            verb = pick(["include", "contain", "require", "cover", "support", "come with"])
            opening, question = pick(
                [
                    (f"The {subject} {pick(['are', 'include'])}", f"What are the {subject}?"),
                    (f"The {subject} will {verb}", f"What does the {subject} {verb}?"),
                    (f"For {subject} you need", f"What do I need for {subject}?"),
                ]
            )
        blocks.append(_enumerate(phrases, opening, items, index == wanted))
        questions.append(question)
    return questions[wanted], "\n".join(blocks[:count])


def instructions(phrases: Phrases) -> Made:
    """What to do and what not to, asked either way."""
    chance, pick = phrases.chance, phrases.chance.choice
    verb = pick(["use", "use", "take", "add", "choose", "wear", "install", "apply", "bring"])
    aim = pick([f"to {phrases.draw('action')}", f"for {phrases.draw('thing')}"])
    aim = pick([aim, aim, f"with the {phrases.draw('thing')}"])
    asks_wrong, (right, wrong) = chance.random() < 0.3, phrases.several("thing", 2)[:2]
    right, wrong = _marked(right, not asks_wrong), _marked(wrong, asks_wrong)
    never = pick(["Do not", "Never", "Don't", "You must not", "You should not", "You cannot"])
    ban = pick(
        [f"{never} {verb} {wrong} {aim}."] * 3 + [f"{_capital(wrong)} is not allowed {aim}."]
    )
    advice = [f"{_capital(verb)} {right}{end}." for end in ("", " instead", f" {aim}", " only")]
    sentences = [ban, pick([*advice, f"Instead, {verb} {right}.", f"Always {verb} {right}."])]
    sentences = sentences[:: pick([1, 1, -1])][: 1 if chance.random() < _ABSENT else 2]
    modal = pick(["should I", "can I", "must you", "do I", "should we"])
    negation = pick([" not", " never"]) if asks_wrong else ""
    return f"What {modal}{negation} {verb} {aim}?", " ".join(sentences)


def facts(phrases: Phrases) -> Made:
    """Like sentences about unlike subjects or fields. The subjects may look alike."""
    chance, pick = phrases.chance, phrases.chance.choice
    count = pick([2, 2, 3, 4])
    subjects = phrases.several(pick(["name", "product", "product", "thing", "person"]), count)
    if chance.random() < 0.4 and len(kin := phrases.kin(subjects[0], count)) > 1:
        subjects = kin
    fields = _fields(phrases, len(subjects))
    quality = pick(["", "", "", "usual ", "default ", "standard ", "maximum ", "current "])
    names = [quality + pick(field.names[:2]) for field in fields]
    if chance.random() < 0.65:
        fields, names = fields[:1] * len(fields), names[:1] * len(fields)
    elif chance.random() < 0.6:
        subjects = subjects[:1] * len(fields)
    wanted, count = _wanted(phrases, len(fields), absent=0.4)
    forms = ["The {0} for {1} is {2}.", "{1} has a {0} of {2}.", "For {1}, the {0} is {2}."]
    forms += ["The {0} of {1} is {2}.", "{1}'s {0} is {2}.", "The {1} {0} was {2}."]
    sentences = [
        pick(forms).format(names[i], subjects[i], _marked(phrases.draw(field.kind), i == wanted))
        for i, field in enumerate(fields[:count])
    ]
    question = _ask(phrases, fields[wanted], names[wanted], subjects[wanted])
    return question, " ".join(map(_capital, sentences))


def procedures(phrases: Phrases) -> Made:
    """Steps under an aim, asked for whole."""
    pick, aims = phrases.chance.choice, phrases.several("action", 2)
    wanted, count = _wanted(phrases, len(aims))
    blocks = []
    for index, aim in enumerate(aims[:count]):
        marker, stop = pick(_MARKERS), pick(["", "."])
        first, *rest = map(_capital, phrases.several("action", pick([2, 3, 4])))
        steps = "".join(f"{stop}\n{marker.format(n)}{step}" for n, step in enumerate(rest, 2))
        steps = _marked(first + steps, index == wanted)
        blocks.append(f"{pick(['To', 'How to'])} {aim}:\n{marker.format(1)}{steps}{stop}\n")
    opening = pick(["How do I", "How can I", "How to", "What are the steps to"])
    return f"{opening} {aims[wanted]}?", "\n".join(blocks)


def directory(phrases: Phrases) -> Made:
    """Lines of a topic and a value, where only the value's look says what it is."""
    pick, topics = phrases.chance.choice, phrases.several("thing", phrases.chance.randint(2, 5))
    field = pick([field for field in FIELDS if field.kind in ("email", "phone", "url", "money")])
    wanted, count = _wanted(phrases, len(topics))
    lines = [
        f"{_capital(topic)}: {_marked(phrases.draw(field.kind), row == wanted)}"
        for row, topic in enumerate(topics[:count])
    ]
    opening = pick([pick(field.questions).rstrip("?"), f"What is the {pick(field.names)}"])
    return f"{opening} {pick(['for', 'for', 'about'])} {topics[wanted]}?", "\n".join(lines)


MAKERS: dict[Callable[[Phrases], Made], int] = {  # With each one's weight.
    form: 26,
    listing: 15,
    accounts: 17,
    lists: 16,
    instructions: 10,
    facts: 30,
    procedures: 7,
    directory: 7,
}
