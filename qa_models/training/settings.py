"""How a model is trained: the settings, their defaults, and `key=value` overrides."""

import dataclasses
import difflib
import math
import tomllib
import typing
from collections.abc import Mapping
from typing import Any

from etils import epath

from qa_models.errors import InputError
from qa_models.models import ModelConfig, QANetConfig, TransformerConfig
from qa_models.query_noise import NoiseRates
from tfrecords import files


@dataclasses.dataclass(frozen=True, kw_only=True)
class Settings:
    """Everything about a run but its data and its architecture.

    Attributes:
        epochs: The passes over the training data.
        max_minutes: The most time for those, or 0 for no limit. The rate then falls by the clock,
            if that is further on than the data.
        batch_size: The windows in a step on average, over all devices. A step of short windows has
            more and one of long windows fewer, so that all have about as many word pieces.
        shapes: The most shapes of a step, from 2 to 8. Fewer compile sooner, and pad more.
        optimizer: "muon", which learns more from each example, or "adamw".
        learning_rate: The peak rate.
        warmup_steps: The steps taken to reach it, but at most a tenth of the run.
        hold: The share of the run for which it stays there, before it falls.
        weight_decay: The decay of matrices.
        beta_2: AdamW's memory of squared gradients.
        clip_norm: The largest norm of a step's whole gradient.
        average_decay: The highest decay of the weights' moving average; 0 turns averaging off.
        group_size: The most windows of one question under one softmax.
        distractors: The mean number of hard negatives that join a question's softmax: like windows
            of other contexts, without its answer. They teach scores that compare across a document.
        random_negatives: The share of questions that are also put to a random other context, with
            the target "no answer".
        crops: The share whose context is cut down to a few sentences around the answer.
        distracting_sentences: The share whose context gets a like sentence from another.
        case_changes: The share that are lower-cased, at times with their context, or in capitals.
        rewordings: The share that lose their question mark, and at times their small words.
        keyword_query_rate: The fraction of questions that are reduced to keywords.
        synonym_rate: The fraction in which one or two words are replaced by synonyms.
        typo_rate: The fraction in which one letter is deleted or doubled.
        relevance_weight: The weight of the smooth L1 loss between the relevance logits of the
            trained and the initial model. It requires a relevance head.
        replay: The bundled general questions that an epoch shows for each of the run's own, so that
            fine-tuning does not forget them.
        start_weight: The first weights' share in those that are scored and saved.
        teacher_weight: The teacher's share of a labelled question's target.
        teacher_folder: Where the teacher's labels are kept, if runs are to share them.
        held_out: The share of questions set aside when there is no dev data.
        keep_best: Whether to hand back the weights with the best dev F1, the first ones included,
            instead of the last.
        general_questions: How many of 500 bundled ones show what fine-tuning changed elsewhere.
        evaluate_steps: The steps between dev scores. The end of an epoch is always scored.
        checkpoint_minutes: The time between checkpoints. The end of an epoch always has one.
        threads: The parts of a batch that a CPU works on at once; 0 is one for each core.
        xla: Whether to pad batches to a few shapes and compile the whole step for each.
        seed: For the first weights, the order of the data and dropout.
    """

    epochs: int = 4
    max_minutes: float = 0.0
    batch_size: int = 64
    shapes: int = 8
    optimizer: typing.Literal["adamw", "muon"] = "muon"
    learning_rate: float = 4e-3
    warmup_steps: int = 100
    hold: float = 0.0
    weight_decay: float = 0.05
    beta_2: float = 0.98
    clip_norm: float = 1.0
    average_decay: float = 0.999
    group_size: int = 8
    distractors: float = 0.1
    random_negatives: float = 0.03
    crops: float = 0.25
    distracting_sentences: float = 0.15
    case_changes: float = 0.15
    rewordings: float = 0.12
    keyword_query_rate: float = 0.0
    synonym_rate: float = 0.0
    typo_rate: float = 0.0
    relevance_weight: float = 0.0
    replay: float = 0.0
    start_weight: float = 0.0
    teacher_weight: float = 0.7
    teacher_folder: str = ""
    held_out: float = 0.1
    keep_best: bool = False
    general_questions: int = 500
    evaluate_steps: int = 1000
    checkpoint_minutes: float = 3.0
    threads: int = 0
    xla: bool = False
    seed: int = 0

    def __post_init__(self) -> None:
        for name, value in vars(self).items():
            if isinstance(value, str | bool):
                continue
            if name in _POSITIVE and not 0 < value < math.inf:
                raise InputError(f"{name} must be above 0. Received: {value}.")
            if name in _BELOW_ONE and not 0 <= value < 1:
                raise InputError(f"{name} must be at least 0 and below 1. Received: {value}.")
            if not 0 <= value < 2**31:
                raise InputError(f"{name} must be at least 0 and below 2**31. Received: {value}.")
            if name in _SHARES and value > 1:
                raise InputError(f"{name} must be at most 1. Received: {value}.")
        if not 2 <= self.shapes <= 8:
            raise InputError(f"shapes must be from 2 to 8. Received: {self.shapes}.")
        if math.floor(self.distractors) > self.largest_group - 1:
            raise InputError(
                "distractors must be less than group_size and batch_size by at least 1. "
                f"Received: {self.distractors}, {self.group_size} and {self.batch_size}."
            )

    @property
    def largest_group(self) -> int:
        return min(self.group_size, self.batch_size)

    @property
    def noise_rates(self) -> NoiseRates:
        return NoiseRates(self.keyword_query_rate, self.synonym_rate, self.typo_rate)


_POSITIVE = {"epochs", "batch_size", "learning_rate", "clip_norm", "group_size", "evaluate_steps"}
_BELOW_ONE = {"hold", "beta_2", "average_decay", "held_out", "start_weight"}
_VARIATIONS = {"random_negatives", "crops", "distracting_sentences", "case_changes", "rewordings"}
_SHARES = {"teacher_weight", *_VARIATIONS, *NoiseRates._fields}
UNVARIED: dict[str, Any] = dict.fromkeys(["distractors", *sorted(_VARIATIONS)], 0.0)
# For fine-tuning a reader on the bundled word table, which therefore reads English.
RETAINING: dict[str, Any] = {"replay": 0.5, "start_weight": 0.3}
# For fine-tuning a reader with a relevance head, which passage search gives informal queries.
RERANKER_DEFAULTS: dict[str, Any] = {**NoiseRates()._asdict(), "relevance_weight": 0.1}

# These may change when a run resumes.
EXECUTION_SETTINGS = frozenset(
    {"teacher_folder", "general_questions", "checkpoint_minutes", "threads", "xla"}
)
# These leave the meaning of a trained model's weights as it is.
_FINE_TUNING_FIELDS = frozenset({"dropout", "window", "overlap", "implementation", "freeze_words"})
_DERIVED_FIELDS = frozenset({"vocabulary_size", "vector_width", "has_relevance_head"})

_PRETRAINED_ENCODER = {
    **UNVARIED,
    "epochs": 2,
    "batch_size": 16,
    "optimizer": "adamw",
    "learning_rate": 5e-5,
    "warmup_steps": 500,
    "weight_decay": 0.01,
    "beta_2": 0.999,
    "clip_norm": 1.0,
    "threads": 1,  # Its products are large enough for TensorFlow to share out.
}
# Departures from the defaults of `Settings`, for a config's class and its subclasses.
_Defaults = dict[type, dict[str, Any]]
_FROM_SCRATCH: _Defaults = {
    QANetConfig: {"learning_rate": 2e-3, "warmup_steps": 500},
    TransformerConfig: _PRETRAINED_ENCODER,
}
_FROM_SCRATCH_ON_AN_ACCELERATOR: _Defaults = {
    ModelConfig: {"batch_size": 192},
    QANetConfig: {"shapes": 4},  # Its step takes minutes to compile.
    TransformerConfig: {"batch_size": 64, "learning_rate": 1e-4},
}
_FINE_TUNING: _Defaults = {
    ModelConfig: {
        **UNVARIED,
        "epochs": 3,
        "batch_size": 16,
        "optimizer": "adamw",
        "learning_rate": 5e-4,
        "clip_norm": 5.0,
        "keep_best": True,
    },
    TransformerConfig: {**_PRETRAINED_ENCODER, "learning_rate": 3e-5},
}


def default_settings(config: ModelConfig, fine_tuning: bool, accelerated: bool) -> dict[str, Any]:
    """The value of every field of `Settings` that suits this kind of run."""
    values = dataclasses.asdict(Settings(xla=accelerated))
    from_scratch = [_FROM_SCRATCH, _FROM_SCRATCH_ON_AN_ACCELERATOR][: 1 + accelerated]
    for table in [_FINE_TUNING] if fine_tuning else from_scratch:
        for kind in reversed(type(config).__mro__):
            values |= table.get(kind, {})
    return values


def read_settings(path: epath.PathLike) -> dict[str, Any]:
    """The `key = value` lines of a TOML file."""
    with files.open_bytes(path) as stream:
        try:
            return tomllib.loads(files.decode(stream.read()))
        except tomllib.TOMLDecodeError as error:
            raise InputError(f"{path} is not a TOML file of settings: {error}.") from error


def resolve(
    config: ModelConfig,
    overrides: Mapping[str, object],
    defaults: Mapping[str, Any],
    fine_tuning: bool,
) -> tuple[ModelConfig, Settings]:
    """Applies `overrides`, each the name of a field of `config` or of `Settings`, to `defaults`.

    A value is of its field's type, or a string to be read as that type.
    """
    training = dict(defaults)
    model = {}
    training_types = typing.get_type_hints(Settings)
    model_types = typing.get_type_hints(type(config))
    known = sorted(training_types.keys() | model_types.keys() - _DERIVED_FIELDS)
    for name, value in overrides.items():
        if name not in known:
            close = difflib.get_close_matches(name, known, 1)
            hint = f"Did you mean {close[0]!r}?" if close else f"Choose from: {', '.join(known)}."
            raise InputError(f"Unknown setting {name!r}. {hint}")
        if name in training_types:
            training[name] = _parse(name, value, training_types[name])
        elif fine_tuning and name not in _FINE_TUNING_FIELDS:
            raise InputError(
                f"{name} is part of the architecture, which fine-tuning cannot change."
            )
        else:
            model[name] = _parse(name, value, model_types[name])
    if not 0 <= model.get("dropout", 0) < 1:
        raise InputError(f"dropout must be at least 0 and below 1. Received: {model['dropout']}.")
    return dataclasses.replace(config, **model), Settings(**training)


def _parse(name: str, value: Any, kind: Any) -> Any:
    options = typing.get_args(kind)
    if typing.get_origin(kind) is tuple:
        items = value.strip("()[]").split(",") if isinstance(value, str) else value
        items = items if isinstance(items, list | tuple) else [items]
        return tuple(_parse(name, item, options[0]) for item in items)
    if typing.get_origin(kind) is typing.Literal:
        if value not in options:
            raise InputError(f"{name} must be one of {options}. Received: {value!r}.")
        return value
    if type(None) in options:
        return None if str(value).lower() == "none" else _parse(name, value, options[0])
    text = str(value).strip()
    try:
        return {"true": True, "false": False}[text.lower()] if kind is bool else kind(text)
    except (KeyError, ValueError):
        wanted = {bool: "true or false", int: "a whole number"}.get(kind, "a number")
        raise InputError(f"{name} must be {wanted}. Received: {value!r}.") from None
