"""Names, things, amounts and codes to fill made-up documents with."""

import calendar
import collections
import random
import re
import string
from collections.abc import Iterable

from recipes.data.wordnet import Thesaurus

_UNITS = "kg g mg ml GB MB TB W V mm cm km mAh Hz °C °F hours days weeks months minutes years"
_PRODUCT = r"(?<=[a-z,] )(?:[A-Za-z]+[A-Z][A-Za-z]+\d?|[A-Z][a-z]+\d+)\b"


def _shape(text: str) -> tuple[bool, bool, int]:
    return text[0].isupper(), any(map(str.isdigit, text)), min(text.count(" "), 5)


class Phrases:
    """Draws phrases from the answers of real questions, and makes up values.

    Args:
        pairs: Questions with their answers.
        prose: Texts that name products, programs and standards.
        thesaurus: For whoever rewords with these phrases.
        chance: The source of every choice.
    """

    def __init__(
        self,
        pairs: Iterable[tuple[str, str]],
        prose: Iterable[str],
        thesaurus: Thesaurus,
        chance: random.Random,
    ) -> None:
        self.thesaurus, self.chance = thesaurus, chance
        self._alike, self._kinds = collections.defaultdict(list), collections.defaultdict(list)
        for question, answer in pairs:
            self._alike[_shape(answer)].append(answer)
            opening = question.split()[0].lower()
            if re.fullmatch(r"[A-Z][a-z]+ [A-Z][a-z]+", answer) and opening == "who":
                self._kinds["person"].append(answer)
            elif re.fullmatch(r"[A-Z]\w+( [A-Z]\w+)?", answer):
                self._kinds["place" if opening == "where" else "name"].append(answer)
            elif re.fullmatch(r"(?!(?:the|an?|to|in|by) )[a-z]{3,}( [a-z]{3,}){0,2}", answer):
                self._kinds["thing"] += [answer] * (opening == "what")
            elif re.fullmatch(r"to (?!the|an? )[a-z]+( [a-z]+){1,7}", answer):
                self._kinds["action"].append(answer.removeprefix("to "))

        names = {name for text in prose for name in re.findall(_PRODUCT, text)}
        self._kinds["product"] = sorted(names)
        self._kin = collections.defaultdict(list)
        for name in sorted(names.union(self._kinds["name"])):
            self._kin[name[:3]].append(name)
            self._kin["-" + name[-3:]].append(name)

    def kin(self, name: str, count: int) -> list[str]:
        """`name`, and up to `count` in all that begin or end as it does."""
        others = self._kin[self.chance.choice([name[:3], "-" + name[-3:]])] or [name]
        others = [
            one
            for one in self.chance.choices(others, k=count - 1)
            if name not in one and one not in name
        ]
        return list(dict.fromkeys([name, *others]))

    def like(self, text: str) -> str:
        """Another phrase of the same look."""
        if re.fullmatch(r"\d{1,9}", text):
            return str(int(text) + self.chance.randint(1, 12))
        return self.chance.choice(self._alike[_shape(text)] or [text[::-1]])

    def several(self, kind: str, count: int) -> list[str]:
        """At most `count` different values, and at least two."""
        found = dict.fromkeys(self.draw(kind) for _ in range(count))
        return list(found) if len(found) > 1 else self.several(kind, count + 1)

    def draw(self, kind: str) -> str:
        """A person, place, name, product, thing or action, or one of the kinds of `_make`."""
        return self.chance.choice(self._kinds[kind]) if kind in self._kinds else self._make(kind)

    def _make(self, kind: str) -> str:
        pick, between = self.chance.choice, self.chance.randint
        number = between(1, 10 ** between(1, 5))

        def word() -> str:
            return self.draw(pick(["name", "thing"])).split()[-1].lower()

        def digits(count: int) -> str:
            return "".join(self.chance.choices(string.digits, k=count))

        match kind:
            case "date":
                year, month, day = between(1985, 2035), between(1, 12), between(1, 28)
                name = pick([calendar.month_name, calendar.month_abbr])[month]
                numeric = [f"{day:02}/{month:02}/{year}", f"{year}-{month:02}-{day:02}"]
                return pick([*numeric, f"{day} {name} {year}", f"{name} {day}, {year}"])
            case "money":
                amount = pick(
                    [f"{number:,}", f"{number:,}.{digits(2)}", f"{number % 900}.5 million"]
                )
                return pick(["${}", "${}", "€{}", "£{}", "{} euros", "USD {}"]).format(amount)
            case "amount":
                forms = [f"{number:,}", f"{number:,}", f"{number / 10:,.1f}", f"({number:,})"]
                return pick([*forms, f"${number:,}", f"$ {number:,}"])
            case "percent":
                return pick([f"{between(1, 99)}%", f"{between(1, 999) / 10}%"])
            case "measure":
                return f"{number % 999 + 1} {pick(_UNITS.split())}"
            case "duration":
                count = pick([between(2, 90), "two", "three", "six", "twelve"])
                return f"{count} {pick(['days', 'weeks', 'months', 'hours', 'working days'])}"
            case "time":
                hour = between(1, 11)
                return pick([f"{hour} am", f"{hour}:30 pm", f"{hour + 8}:00", f"{hour}:15"])
            case "code":
                letters = "".join(self.chance.choices(string.ascii_uppercase, k=between(1, 3)))
                tail = pick(["", "", f"-{digits(2)}", f"/{digits(3)}"])
                return f"{letters}{pick(['-', '-', ''])}{digits(between(3, 7))}{tail}"
            case "email":
                user = self.draw("person").lower().replace(" ", pick([".", "_", ""]))
                return f"{pick([user, word()])}@{word()}.{pick(['com', 'org', 'co.uk', 'io'])}"
            case "url":
                path = "/".join(word() for _ in range(between(1, 3)))
                return f"{pick(['https://', 'https://www.', 'www.'])}{word()}.com/{path}"
            case "path":
                root, bar = pick([("/etc", "/"), ("/var/lib", "/"), ("~", "/"), ("D:", "\\")])
                return bar.join([root, word(), word()]) + pick(["", ".conf", ".txt", ".db"])
            case "phone":
                form = pick(["({}) {}-{}", "{}-{}-{}", "+44 {} {} {}", "0{} {} {}"])
                return form.format(digits(3), digits(3), digits(4))
            case "address":
                street = f"{self.draw('name')} {pick(['Street', 'Road', 'Ave', 'Lane'])}"
                return f"{between(1, 400)} {street}, {self.draw('place')}"
            case "company":
                return f"{self.draw('name')} {pick(['Ltd', 'Inc', 'GmbH', 'LLC', '& Sons'])}"
            case "version":
                return ".".join(str(between(0, 14)) for _ in range(between(2, 3)))
            case "number":
                return str(number)
        raise ValueError(f"There is no kind of value {kind!r}.")
