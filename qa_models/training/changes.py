"""What a run changed: on its dev questions and, in fine-tuning, on general ones."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from qa_models.inference.calibration import calibrate
from qa_models.progress import format_scores, say
from qa_models.storage.run_folder import Calibration, Run, has_bundled_words
from qa_models.training.data.general import general_questions
from qa_models.training.dev_set import DevSet, margin_of_error, summarise


class Changes:
    """Compares a run's present weights with those that it had when this was made.

    `count` is the most general questions to ask.
    """

    def __init__(self, dev: DevSet, run: Run, count: int) -> None:
        self._dev = dev
        self._sets: dict[str, Any] = {"dev": None} if dev else {}
        if count and (run.table is None or has_bundled_words(run)):  # Others may know no English.
            self._sets["general"] = general_questions("check")[:count]
        self._before = {name: dev.marks(False, given) for name, given in self._sets.items()}

    def measure(self) -> dict[str, dict[str, float]]:
        """For each set, F1 before and after, and the margin of error of the difference."""
        changes = {}
        for name, before in self._before.items():
            after = self._dev.marks(True, self._sets[name])
            changes[name] = {
                "questions": len(after),
                "before": summarise(before)["f1"],
                "after": summarise(after)["f1"],
                "error": 100 * margin_of_error(after[:, 1] - before[:, 1]),
            }
        return changes


def report(config: Mapping[str, Any]) -> None:
    """Says what the config of a finished run has on record."""
    training = config["training"]
    before, after, count = training["before"], training["after"], training["questions"]["dev"]
    if before:
        say(f"Before: {format_scores(before)} on {count} dev questions")
        say(f"After:  {format_scores(after)} (step {after['step']})")
        if not after["step"]:
            say("Training did not improve on the first weights, so they are kept.")
    elif count:
        say(f"Final: {format_scores(after)} on {count} dev questions")

    changes = training.get("changes", {})
    if (dev := changes.get("dev")) and abs(dev["after"] - dev["before"]) <= dev["error"]:
        say(f"{count} dev questions are too few to tell: {_describe(dev)}. Give more with --dev.")
    if general := changes.get("general"):
        say(f"On {general['questions']} general English questions, {_describe(general)}.")
    if threshold := config.get("threshold"):
        score = float(
            calibrate(np.float32(np.log(threshold)), Calibration(**config["calibration"]))
        )
        say(f"It gives no answer that scores under {score:.2f}, unless asked with abstain=False.")
    elif changes and not config["abstains"]:
        say("It always gives its best answer, as before: check the score.")


def _describe(change: Mapping[str, float]) -> str:
    return "F1 went from {before:.1f} to {after:.1f}, give or take {error:.1f}".format_map(change)
