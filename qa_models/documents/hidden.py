"""Which elements of a page hold no text that its reader is meant to take as standing."""

import re

from selectolax.lexbor import LexborHTMLParser

UNSEEN = frozenset(
    {"script", "style", "noscript", "iframe", "template", "datalist", "nav", "del", "s", "strike"}
)
_HIDING = re.compile(r"(?i)display\s*:\s*none|visibility\s*:\s*hidden|:\s*line-through")


def is_unseen(tag: str, attributes: dict[str, str], hidden: set[str]) -> bool:
    """Whether an element is hidden, struck out or navigation. `hidden` is `hidden_names`'s."""
    if tag in ("html", "body"):  # Some pages are hidden until a script has run.
        return False
    return (
        tag in UNSEEN
        or attributes.get("hidden", "until-found") != "until-found"
        or attributes.get("role") == "navigation"
        or bool(_HIDING.search(attributes.get("style", "")))
        or not hidden.isdisjoint(names(attributes))
    )


def names(attributes: dict[str, str]) -> list[str]:
    """An element's classes and id, as a style sheet selects them."""
    classes = [f".{name}" for name in attributes.get("class", "").split()]
    return classes + [f"#{attributes['id']}"] if "id" in attributes else classes


def hidden_names(tree: LexborHTMLParser) -> set[str]:
    """Each `.class` and `#id` that the page's own style sheets hide, and show nowhere."""
    hidden, shown = set[str](), set[str]()
    for sheet in tree.css("style:not([media=print])"):
        depth = 0
        for piece in re.sub(r"(?s)/\*.*?(?:\*/|$)", "", sheet.text()).split("}"):
            *outer, declarations = piece.split("{")
            if outer and _HIDING.search(declarations):
                if depth + len(outer) == 1:  # Not inside a rule such as `@media`.
                    hidden.update(selector.strip() for selector in outer[0].split(","))
            elif outer and ("display" in declarations or "visibility" in declarations):
                shown.update(re.findall(r"[.#][\w-]+", outer[-1]))
            depth += len(outer) - 1
    return hidden - shown
