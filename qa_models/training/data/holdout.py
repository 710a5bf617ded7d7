"""Sets dev questions aside when the user gives none."""

import numpy as np

from tfrecords.splits import choose_groups

_MANY_ARTICLES = 100
_FEWEST_FROM_ARTICLES, _MOST_FROM_ARTICLES = 100, 4000
_MOST_QUESTIONS = 2000  # Enough for F1 to about one point.


def hold_out(facts: np.ndarray, share: float) -> tuple[np.ndarray, str]:
    """Flags for the questions to keep from training, and what they were told apart by.

    Whole articles are held out of a large collection, and whole contexts out of any other. Only
    where that is far off `share`, as when one manual is every question's context, does the split
    go by question. `facts` are those of `shards.FACTS`.
    """
    scorable = facts[facts["scorable"]]
    questions = np.unique(scorable["question"])
    if not share or len(questions) < 2:
        return np.zeros(len(facts), bool), "nothing"

    if np.count_nonzero(np.unique(scorable["title"])) >= _MANY_ARTICLES:
        titles = scorable["title"][scorable["title_is_held_out"]]
        if _FEWEST_FROM_ARTICLES <= len(titles) <= len(scorable) / 2:
            if len(titles) > _MOST_FROM_ARTICLES:
                titles = choose_groups(titles, _MOST_FROM_ARTICLES)
            return np.isin(facts["title"], titles), "article"

    wanted = min(share * len(scorable), _MOST_QUESTIONS)
    if len(np.unique(scorable["context"])) > 1:
        held = np.isin(facts["context"], choose_groups(scorable["context"], wanted))
        if np.sum(held & facts["scorable"]) <= max(1, 3 * wanted):
            return held, "context"

    chosen = questions[: max(1, int(wanted / len(scorable) * len(questions)))]
    return np.isin(facts["question"], chosen), "question"
