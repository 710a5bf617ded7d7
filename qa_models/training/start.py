"""The model that a run starts from: a preset's, or a trained reader's."""

import dataclasses
import random
from collections.abc import Mapping
from typing import Any, NamedTuple

from etils import epath

from qa_models import models
from qa_models.errors import InputError
from qa_models.loading import open_run
from qa_models.storage.new_run import new_run
from qa_models.storage.run_folder import Run, has_bundled_words
from qa_models.storage.weights import get_weights, set_weights
from qa_models.training.fingerprints import fingerprint
from qa_models.training.settings import (
    RERANKER_DEFAULTS,
    RETAINING,
    Settings,
    default_settings,
    resolve,
)

DEFAULT_PRESET = "compact"


class Start(NamedTuple):
    """The run to train, in float32; the settings to train it with; and what they depart from."""

    run: Run
    settings: Settings
    defaults: dict[str, Any]


def make_start(
    preset: str | models.ModelConfig | None,
    init: epath.PathLike | None,
    vectors: epath.PathLike | None,
    overrides: Mapping[str, object],
    accelerated: bool,
    earlier_defaults: Mapping[str, Any],
) -> Start:
    """A run that resumes keeps its `earlier_defaults`, on whatever device or release."""

    def settle(
        config: models.ModelConfig, **more: Any
    ) -> tuple[models.ModelConfig, Settings, dict[str, Any]]:
        defaults = (
            default_settings(config, init is not None, accelerated) | more | {**earlier_defaults}
        )
        config, settings = resolve(config, overrides, defaults, init is not None)
        if settings.relevance_weight and not (init is not None and _has_relevance_head(config)):
            raise InputError(
                'relevance_weight requires `init` to have a relevance head, as "minilm" does. '
                f"Received: relevance_weight={settings.relevance_weight}, init={init}."
            )
        return config, settings, defaults

    if init is not None:
        if preset is not None or vectors is not None:
            raise InputError(
                "`init` brings its own architecture and word vectors: leave out `preset` and "
                "`vectors`."
            )
        run = open_run(init, "float32", needs_head=False)
        model_defaults = RETAINING if has_bundled_words(run) else {}
        if _has_relevance_head(run.model.config):
            model_defaults = RERANKER_DEFAULTS
        config, settings, defaults = settle(run.model.config, **model_defaults)
        if config != run.model.config:
            run = dataclasses.replace(run, model=copy_model(run, config))
        return Start(run, settings, defaults)

    preset = DEFAULT_PRESET if preset is None else preset
    if not isinstance(preset, models.ModelConfig):
        if preset not in models.PRESETS:
            raise InputError(
                f"Unknown preset {preset!r}. Choose from: {', '.join(models.PRESETS)}."
            )
        preset = models.PRESETS[preset]
    config, settings, defaults = settle(preset)
    # Keras seeds its initialisers from Python's generator, which is then put back as it was.
    state = random.getstate()
    random.seed(settings.seed)
    try:
        return Start(new_run(config, vectors), settings, defaults)
    finally:
        random.setstate(state)


def _has_relevance_head(config: models.ModelConfig) -> bool:
    return isinstance(config, models.TransformerConfig) and config.has_relevance_head


def copy_model(run: Run, config: models.ModelConfig | None = None) -> models.SpanModel:
    """A model with the weights of `run.model`, made under the current strategy and precision."""
    model = models.build(config or run.model.config, run.table)
    set_weights(model, get_weights(run.model))
    return model


def fingerprint_start(run: Run, fine_tuning: bool) -> dict[str, str]:
    """Hashes of what a run starts from that its settings do not decide."""
    table = b"" if run.table is None else run.table.tobytes()
    prints = {"word_table": fingerprint([*run.vocabulary.tokens, table])}
    if fine_tuning:
        weights = get_weights(run.model).values()
        prints["initial_reader"] = fingerprint(weight.tobytes() for weight in weights)
    return prints
