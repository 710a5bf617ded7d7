"""Fits the calibration of the named readers, and writes the cascade's settings.

A score is the probability of being right when the text may have no answer and the query may be
informal: `recipes.data.calibration_set` defines the distribution. The bundled readers get the
held-out mix of `recipes.data.compose`. The hub checkpoints have seen the held-out articles, so in
place of those they get SQuAD 2.0's first eight dev articles, on which `EFFORTS` and `MARGINS` were
chosen too. For each reader it prints the previous and the new calibration's results on the
validation queries.
"""

import dataclasses
import json
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
from absl import app, flags

from qa_models.evaluation.metrics import score_each
from qa_models.inference.answer import SURE
from qa_models.inference.calibration import calibration_error, fit_calibration
from qa_models.inference.cascade import Cascade, CascadeSettings
from qa_models.inference.checkpoints import CHECKPOINTS
from qa_models.inference.graph import AnswerGraph
from qa_models.inference.keras_scorer import KerasScorer
from qa_models.inference.scorer import Scorer
from qa_models.inference.tensorflow_runtime import TensorFlowRuntime
from qa_models.loading import open_run
from qa_models.reader import Reader
from qa_models.storage.metadata import BUNDLED, CONFIG, NAMES, PRETRAINED, has_transformer
from qa_models.storage.run_folder import Calibration
from recipes.data.calibration_set import Query, sample_queries
from tfrecords import read_examples

MIXED = flags.DEFINE_string("mixed", None, "The held-out mix, as records.", required=True)
DEV = flags.DEFINE_string("dev", None, "SQuAD 2.0's dev file. Not needed for bundled readers.")
READERS = flags.DEFINE_list("readers", list(NAMES), "Which to fit.")
QUERY_COUNT = flags.DEFINE_integer("query_count", 1800, "The sample size for a bundled reader.")
HUB_QUERY_COUNT = flags.DEFINE_integer("hub_query_count", 750, "The sample size for the others.")

_MIXING: dict[str, Any] = {"span_weight": 0.72, "answer_weight": 0.65}
EFFORTS = {
    "1": CascadeSettings(least_share=0.005, lead_in=0.0, most_words=120, **_MIXING),
    "2": CascadeSettings(least_share=0.001, lead_in=0.08, most_words=200, **_MIXING),
    "3": CascadeSettings(
        least_share=0.001, lead_in=0.08, most_words=200, whole_words=300, **_MIXING
    ),
}
MARGINS = {"1": 3.5, "2": 3.0, "3": 2.5}  # Fewer sentences give "no answer" less to go on.
_MIN_RIGHT_F1 = 0.5  # For a displayed answer to count as right.


def predict_outcomes(name: str, scorer: Scorer, queries: Sequence[Query]) -> dict[str, np.ndarray]:
    """Returns each best span's uncalibrated probability, its calibration target and its F1."""
    examples = [query.example for query in queries]
    graph = AnswerGraph(scorer, Calibration(), abstains=False)
    reader = Reader(TensorFlowRuntime(graph, has_transformer(name)))
    answers = reader.answer_batch([e.question for e in examples], [e.context for e in examples])
    exact_match, f1 = np.array(score_each(examples, [best.text for [best] in answers]), float).T
    reference_counts = np.array([len(example.references) for example in examples])
    is_answerable = reference_counts > 0
    # Against a single reference, an answer with other valid boundaries counts as wrong. With three
    # references it often matches one, so it gets half credit for its overlap.
    targets = np.where(reference_counts == 1, (exact_match + f1) / 2, exact_match)
    return {
        "probability": np.array([best.score for [best] in answers]),
        "target": np.where(is_answerable, targets, 0.0),
        "f1": np.where(is_answerable, f1, 0.0),
        "is_answerable": is_answerable,
    }


def format_validation(outcomes: Mapping[str, np.ndarray], calibration: Calibration) -> str:
    """Returns the expected calibration error, and counts of the answers that reach `SURE`."""
    probabilities = outcomes["probability"].clip(1e-30, 1 - 1e-6)
    logits = np.log(probabilities) - np.log1p(-probabilities)
    scores = 1 / (1 + np.exp(-calibration.slope * logits - calibration.bias))
    is_shown, is_right = scores >= SURE, outcomes["f1"] >= _MIN_RIGHT_F1
    is_answerable = outcomes["is_answerable"]
    return (
        f"ECE {calibration_error(scores.tolist(), outcomes['target'].tolist()):.3f}; "
        f"of {is_answerable.sum()} answerable, {np.sum(is_shown & is_right)} shown right and "
        f"{np.sum(is_shown & is_answerable & ~is_right)} wrong; "
        f"of {np.sum(~is_answerable)} unanswerable, {np.sum(is_shown & ~is_answerable)} shown"
    )


def refit_calibration(
    name: str, scorer: Scorer, queries: Sequence[Query], previous: Mapping[str, float]
) -> dict[str, float]:
    """Returns the fields of the fitted `Calibration`, and prints its validation results."""
    outcomes = predict_outcomes(name, scorer, queries)
    is_validation = np.array([query.is_validation for query in queries])
    is_informal = np.array([query.is_informal for query in queries])
    fitted = fit_calibration(
        outcomes["probability"][~is_validation].tolist(),
        outcomes["target"][~is_validation].tolist(),
    )
    fields = {key: round(value, 4) for key, value in fitted._asdict().items()}
    print(f"{name}: {previous} -> {fields}, fitted on {np.sum(~is_validation)} queries")
    for kind, mask in (("clean", ~is_informal), ("informal", is_informal)):
        subset = {key: values[mask & is_validation] for key, values in outcomes.items()}
        for label, values in (("previous", previous), ("new", fields)):
            summary = format_validation(subset, Calibration(**values))
            print(f"  {kind}, {label}: {summary}", flush=True)
    return fields


def read_settings(file_name: str) -> dict[str, Any]:
    return json.loads((PRETRAINED / file_name).read_bytes())


def write_settings(file_name: str, settings: Mapping[str, Any]) -> None:
    (PRETRAINED / file_name).write_text(json.dumps(settings, indent=2) + "\n")


def calibrate_model(name: str, queries: Sequence[Query]) -> None:
    file_name = f"{name}.json" if name in CHECKPOINTS else f"{name}/{CONFIG}"
    settings, scorer = read_settings(file_name), KerasScorer(open_run(name))
    settings["calibration"] = refit_calibration(name, scorer, queries, settings["calibration"])
    write_settings(file_name, settings)


def calibrate_cascade(queries: Sequence[Query]) -> None:
    first, second = (KerasScorer(open_run(name)) for name in ("compact", "tinyroberta"))
    efforts = read_settings("accurate.json")["efforts"]
    for effort, settings in EFFORTS.items():
        cascade, previous = Cascade(first, second, settings), efforts[effort]["calibration"]
        print(f"Effort {effort}")
        efforts[effort] = {
            "cascade": dataclasses.asdict(settings),
            "margin": MARGINS[effort],
            "calibration": refit_calibration("accurate", cascade, queries, previous),
        }
    write_settings("accurate.json", {"efforts": efforts})


def main(_: list[str]) -> None:
    if unknown_names := set(READERS.value) - set(NAMES):
        raise app.UsageError(f"--readers must be among {NAMES}. Received: {sorted(unknown_names)}.")
    mixed, hub_queries = read_examples(MIXED.value), []
    if set(READERS.value) - set(BUNDLED):
        if DEV.value is None:
            raise app.UsageError(f"--dev is required for readers other than {BUNDLED}.")
        dev = read_examples(DEV.value)
        first_eight = list(dict.fromkeys(example.title for example in dev))[:8]
        # The mix has SQuAD's own questions under their articles' titles, and the rest by source.
        prose = [e for e in mixed if e.title != "squad" and (e.probabilities or not e.answers)]
        prose_count = HUB_QUERY_COUNT.value // 3
        dev_count = HUB_QUERY_COUNT.value - prose_count
        hub_queries = sample_queries([e for e in dev if e.title in first_eight], dev_count)
        hub_queries += sample_queries(prose, prose_count)
    bundled_queries = sample_queries(mixed, QUERY_COUNT.value)
    for name in READERS.value:
        if name == "accurate":
            calibrate_cascade(hub_queries)
        else:
            calibrate_model(name, bundled_queries if name in BUNDLED else hub_queries)


if __name__ == "__main__":
    app.run(main)
