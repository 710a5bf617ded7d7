"""Scores and calibrates a run on its dev questions, through the `Reader` that users get."""

import dataclasses
import functools
from collections.abc import Sequence
from typing import Any

import numpy as np

from qa_models.errors import InputError
from qa_models.evaluation.metrics import score_each
from qa_models.inference.calibration import fit_calibration
from qa_models.reader import Reader
from qa_models.storage.run_folder import Calibration, Run
from tfrecords import Example

_FEWEST_TO_CALIBRATE = 50
_FEWEST_OF_EACH_OUTCOME = 5
FEWEST_TO_ABSTAIN = 20  # Of dev questions with an answer, and of those without.


class DevSet:
    """Dev questions, and a reader that answers them with the current weights of `run.model`.

    Marks are `[questions, 2]` exact match and F1.

    Args:
        examples: The questions, if any.
        run: As it starts.
        has_unanswerable: Whether it learns unanswerable questions. A new model then abstains.
        fine_tuning: A trained one starts to only if the dev questions show that it gains by it.
    """

    def __init__(
        self, examples: Sequence[Example], run: Run, has_unanswerable: bool, fine_tuning: bool
    ) -> None:
        for example in examples:
            if not example.question.strip():
                raise InputError(f"Cannot score dev question {example.id!r}: it is blank.")
        self._examples, self._run = examples, run
        self._answerable = np.array([bool(example.references) for example in examples], bool)
        self._abstains = run.abstains or (has_unanswerable and not fine_tuning)
        rarer = min(self._answerable.sum(), np.sum(~self._answerable))
        self._fits_threshold = fine_tuning and has_unanswerable and rarer >= FEWEST_TO_ABSTAIN

    def __len__(self) -> int:
        return len(self._examples)

    def marks(self, is_trained: bool, examples: Sequence[Example] | None = None) -> np.ndarray:
        """Of the reader that `finish` would give now, on the dev questions or on `examples`."""
        threshold, answered = self._fit_threshold(is_trained)
        if threshold is None:
            return self._answer(examples or self._examples, self._abstains)[0]
        marks, scores = self._answer(examples, False) if examples else answered
        silent = [[not example.references] for example in examples or self._examples]
        return np.where(scores[:, None] > threshold, marks, silent)

    def finish(self, is_trained: bool) -> Run:
        """The run with its rule for abstaining and, unless there is too little, a calibration."""
        run = dataclasses.replace(self._run, abstains=self._abstains)
        threshold, answered = self._fit_threshold(is_trained)
        if threshold is not None:
            run = dataclasses.replace(run, abstains=True, threshold=threshold)
        if len(self) < _FEWEST_TO_CALIBRATE:
            return run
        marks, scores = answered or self._answer(self._examples, False)
        correct = (marks[:, 0] > 0) & self._answerable
        if min(correct.sum(), (~correct).sum()) < _FEWEST_OF_EACH_OUTCOME:
            return run
        return dataclasses.replace(
            run, calibration=fit_calibration(scores.tolist(), correct.tolist())
        )

    @functools.cached_property
    def _reader(self) -> Reader:
        return Reader.from_run(dataclasses.replace(self._run, calibration=Calibration()))

    def _answer(self, examples: Sequence[Example], abstain: bool) -> tuple[np.ndarray, np.ndarray]:
        """Marks, and each answer's probability."""
        pairs = [e.question for e in examples], [e.context for e in examples]
        answers = self._reader.answer_batch(*pairs, abstain=abstain)
        marks = score_each(examples, [best[0].text if best else "" for best in answers])
        scores = [best[0].score if best else 0.0 for best in answers]
        return np.array(marks, float).reshape(-1, 2), np.array(scores)

    def _fit_threshold(self, is_trained: bool) -> tuple[float | None, Any]:
        """The one with the best F1, if its gain is clear, and what `_answer` gave."""
        if not (is_trained and self._fits_threshold):
            return None, None
        marks, scores = answered = self._answer(self._examples, False)
        order = np.argsort(scores)
        gains = (~self._answerable - marks[:, 1])[order]  # From saying nothing.
        last = int(np.cumsum(gains)[:-1].argmax())
        gains[last + 1 :] = 0
        is_clear = gains.mean() > margin_of_error(gains)
        return float(scores[order[last : last + 2]].mean()) if is_clear else None, answered


def margin_of_error(differences: np.ndarray) -> float:
    """Of their mean, at about 95%. It allows for two surprises, so few values give a wide one."""
    return float(2 * np.sqrt(len(differences) * differences.var() + 2) / len(differences))


def summarise(marks: np.ndarray) -> dict[str, float]:
    """Exact match and F1, as percentages."""
    exact_match, f1 = 100 * marks.mean(axis=0)
    return {"exact_match": float(exact_match), "f1": float(f1)}
