"""Renders Markdown as HTML in which a tag that was meant as text stays text."""

import functools
import html
import re
from collections.abc import Sequence
from typing import Any

from markdown_it import MarkdownIt, rules_block
from markdown_it.token import Token

from qa_models.documents.hidden import UNSEEN
from qa_models.documents.html import BLOCKS
from qa_models.errors import InputError

_MOST_NESTING = 100  # A level of a list takes two. The parser would drop what lies deeper.
_FRONT_MATTER = re.compile(
    r"(?s)(---|\+\+\+)[ \t]*\n(\s*(?:#.*?\n)?[\w-]+ ?[:=].*?)\n(?:\1|\.{3}) *$", re.M
)
_TITLE = re.compile(r"""(?m)^title ?[:=] *["']?(\w.*?)["']? *$""")
_OPENING = re.compile(r"<([A-Za-z][\w-]*)(?=[\s/>]|$)|<(?=[?!])")
_CLOSING = re.compile(r"</([A-Za-z][\w-]*)\s*>")
_RAW = re.compile(r"(?i)<(?:(script|pre|style|textarea)(?=[\s>]|$)|!--|\?|!\[CDATA\[|![a-z])")
_ENDS = {"<!--": "-->", "<?": "?>", "<![cdata[": "]]>"}
_VOID = frozenset({"br", "hr", "img", "input", "col", "source", "wbr", "meta", "link"})
_MAY_STAY_OPEN = BLOCKS - UNSEEN - {"title", "pre"}


def render_markdown(source: str) -> str:
    """CommonMark with tables and strikethrough. Of front matter, only the title is kept."""
    source, title = re.sub(r"\r\n?", "\n", source), ""
    if front := _FRONT_MATTER.match(source):
        source = source[front.end() :]
        if named := _TITLE.search(front[2]):
            title = f"<title>{html.escape(named[1])}</title>"
    parser = MarkdownIt(options_update={"maxNesting": _MOST_NESTING})
    parser.enable(["table", "strikethrough"])
    last_end = functools.cache(source.lower().rfind)
    rule = functools.partial(_html_block, last_end)
    parser.block.ruler.at("html_block", rule, {"alt": ["paragraph", "reference", "blockquote"]})
    tokens = parser.parse(source)
    for token in tokens:
        if token.level >= _MOST_NESTING - 1:
            raise InputError(f"its lists or quotes nest over {_MOST_NESTING // 2 - 1} deep")
        if token.type == "html_block":
            _escape_unclosed([token], _VOID | _MAY_STAY_OPEN)
        else:
            _escape_unclosed([t for t in token.children or () if t.type == "html_inline"], _VOID)
    return title + parser.renderer.render(tokens, parser.options, {})


def _html_block(last_end: Any, state: Any, line: int, limit: int, silent: bool) -> bool:
    """CommonMark's rule, but a `<script>` or a comment that never ends does not take the rest."""
    start = state.bMarks[line] + state.tShift[line]
    if raw := _RAW.match(state.src, start):
        end = f"</{raw[1].lower()}>" if raw[1] else _ENDS.get(raw[0].lower(), ">")
        if last_end(end) < start:
            return False
    return rules_block.html_block(state, line, limit, silent)


def _escape_unclosed(tokens: Sequence[Token], exempt: frozenset[str]) -> None:
    """Makes text of each tag that `tokens` do not close, as in "a List<String>"."""
    markup = "".join(token.content for token in tokens)
    kept = exempt | {name.lower() for name in _CLOSING.findall(markup)}
    has_comment = "-->" in markup

    def mend(tag: re.Match[str]) -> str:
        is_kept = tag[1].lower() in kept if tag[1] else has_comment
        return tag[0] if is_kept else html.escape(tag[0])

    for token in tokens:
        token.content = _OPENING.sub(mend, token.content)
