"""What a long job tells the user on stderr."""

import sys
from collections.abc import Mapping

from tqdm import tqdm

_SECONDS_BETWEEN_LOGGED_BARS = 30


def say(message: str) -> None:
    """Prints a line on stderr, above the progress bar if there is one."""
    tqdm.write(message, sys.stderr)


def progress_bar(title: str, unit: str, done: int, total: int | None, leave: bool = True) -> tqdm:
    """A bar with the time left. Outside a terminal it is redrawn seldom, to keep logs short."""
    return tqdm(
        desc=title,
        unit=unit,
        initial=done,
        total=total,
        leave=leave,
        dynamic_ncols=True,
        smoothing=0.01,
        mininterval=0.2 if sys.stderr.isatty() else _SECONDS_BETWEEN_LOGGED_BARS,
        maxinterval=_SECONDS_BETWEEN_LOGGED_BARS,
    )


def format_scores(scores: Mapping[str, float]) -> str:
    """Exact match and F1 as they are printed."""
    return f"EM {scores['exact_match']:.2f}, F1 {scores['f1']:.2f}"
