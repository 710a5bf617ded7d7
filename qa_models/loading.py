"""Opens readers by name or directory, on LiteRT or on TensorFlow."""

import functools
import json
import os
import sys
from collections.abc import Callable, Sequence
from typing import TYPE_CHECKING, NamedTuple

import numpy as np
from etils import epath

from qa_models.backends import use_backend
from qa_models.errors import InputError
from qa_models.hub.checkpoint import is_checkpoint, is_hub_name
from qa_models.inference import cpu
from qa_models.inference.cascade import Cascade, CascadeSettings
from qa_models.inference.ensemble import RULES, Ensemble
from qa_models.inference.litert_scorer import build_litert_scorer, has_litert_network
from qa_models.inference.pipeline import AnswerPipeline
from qa_models.inference.retrieval import EVERYTHING
from qa_models.inference.runtime import NumpyRuntime, Runtime, is_tracing_skipped
from qa_models.inference.scorer import Scorer
from qa_models.parallel import compute_once
from qa_models.reader import Reader
from qa_models.storage.metadata import (
    PRETRAINED,
    find_export,
    has_transformer,
    is_name,
    locate,
    read_about,
)
from qa_models.storage.model_files import Calibration, StoredModel, read_model

if TYPE_CHECKING:  # These import TensorFlow, so functions import them only when they need it.
    from qa_models.inference.tensorflow_runtime import TensorFlowRuntime
    from qa_models.storage.run_folder import Run

PRECISIONS = ("float32", "mixed_bfloat16", "int8")

# A reader's name or a hub name, a model directory's contents, or a local checkpoint's model.
type _Member = str | StoredModel | Run


class _PipelineArguments(NamedTuple):
    scorer: Scorer
    calibration: Calibration
    abstains: bool
    margin: float = 0.0
    threshold: float | None = None


def load(
    model: epath.PathLike | Sequence[epath.PathLike] = "compact",
    *,
    rule: str = "average",
    effort: int | None = None,
    precision: str | None = None,
    revision: str | None = None,
) -> Reader:
    """Opens a reader.

    Args:
        model: "compact", "minilm", "accurate", "tinyroberta", "distilbert", "bidaf", "rnet", a run
            folder, an export, or a BERT, DistilBERT, RoBERTa or XLM-RoBERTa by its hub name or
            folder. A list of any but exports makes an ensemble.
        rule: How an ensemble combines its members: "average" or "confident".
        effort: For "accurate": from 1, the fastest, to 3, the most accurate. By default 1.
        precision: "float32", "mixed_bfloat16" or, for a transformer, "int8". By default "minilm"
            runs in int8 on a CPU, another transformer in bfloat16 on a CPU that has instructions
            for it, "accurate" in int8 on other x86 CPUs, and everything else in float32.
        revision: A hub model's commit, tag or branch. "owner/name@revision" says the same.
    """
    sources = [model] if isinstance(model, str | os.PathLike) else model
    if not isinstance(sources, Sequence) or not sources:
        raise InputError(
            f"Expected a model's name or folder, or a list of them. Received: {model!r}."
        )
    if rule not in RULES:
        raise InputError(f"rule must be one of {RULES}. Received: {rule!r}.")
    if precision not in (None, *PRECISIONS):
        raise InputError(f"precision must be one of {PRECISIONS}. Received: {precision!r}.")
    if effort is not None and "accurate" not in sources:
        raise InputError('effort is a setting of the "accurate" reader only.')

    if revision is not None:
        if len(sources) > 1 or not is_hub_name(sources[0]) or "@" in str(sources[0]):
            raise InputError(f"revision goes with one hub name. Received: {model!r}.")
        sources = [f"{sources[0]}@{revision}"]

    any_transformer = any(map(has_transformer, sources))
    if precision == "int8" and not any_transformer:
        raise InputError(f"precision int8 is for a transformer. Received: model={model!r}.")
    if len(sources) == 1 and (version := find_export(sources[0])):
        return _open_export(version.resolve(), precision, any_transformer)
    members = [_read_member(source, precision) for source in sources]
    return _build_reader(members, rule, effort, precision, any_transformer)


def open_run(
    source: epath.PathLike, precision: str | None = None, needs_head: bool = True
) -> "Run":
    """Returns the single Keras model of a name or a directory. `precision` is as in `load`."""
    from qa_models.inference.checkpoints import CHECKPOINTS, load_checkpoint

    if source in CHECKPOINTS or (not is_name(source) and is_checkpoint(source)):
        return load_checkpoint(source, _select_dtype(precision, is_transformer=True), needs_head)
    if source == "accurate":
        raise InputError('"accurate" is two models, "compact" and "tinyroberta": name one of them.')
    return _build_run(_read_directory(source), precision)


def _read_member(source: epath.PathLike, precision: str | None) -> _Member:
    """Keeps a name as it is and reads a directory, so that a pickle does not need the directory."""
    if is_name(source) or is_hub_name(source):
        return str(source)
    if not is_checkpoint(source):
        return _read_directory(source)
    with cpu.device_for(has_transformer=True):
        return open_run(source, precision)


def _read_directory(source: epath.PathLike) -> StoredModel:
    if find_export(source):
        raise InputError(f"{source} is an export, which only answers alone: use its run folder.")
    return read_model(locate(source))


def _build_run(model: StoredModel, precision: str | None) -> "Run":
    from qa_models.storage.run_folder import build_run

    return build_run(model, dtype=_select_dtype(precision, model.architecture == "Transformer"))


def _select_dtype(precision: str | None, is_transformer: bool) -> str:
    """Returns the name of the Keras dtype policy."""
    if not is_transformer:
        return "mixed_bfloat16" if precision == "mixed_bfloat16" else "float32"
    # A transformer's weights are stored in bfloat16 too: casting them takes as long as a question.
    if precision == "mixed_bfloat16" or (precision is None and cpu.has_bfloat16()):
        return "bfloat16"
    return "float32"


def _build_reader(
    members: Sequence[_Member],
    rule: str,
    effort: int | None,
    precision: str | None,
    any_transformer: bool,
) -> Reader:
    build_on_tensorflow = functools.partial(
        _build_tensorflow_runtime, members, rule, effort, any_transformer
    )
    runtime = _build_numpy_runtime(members, rule, precision)
    # Neither LiteRT nor TensorFlow's 8-bit op can be exported.
    is_exportable = runtime is None and not any(_uses_int8(m, precision) for m in members)
    get_runtime: Callable[[], Runtime] = compute_once(
        lambda: runtime or build_on_tensorflow(precision)
    )
    # Passage search with compact never needs TensorFlow, so that import waits for the first use.
    if list(members) != ["compact"] or sys.modules.get("tensorflow"):
        get_runtime()
    return Reader(
        get_runtime,
        remake=functools.partial(_build_reader, members, rule, effort, precision, any_transformer),
        build_exportable=None if is_exportable else lambda: build_on_tensorflow("float32"),
        # In passage search, the reranker's spans cost nothing and are better than compact's.
        uses_reranker_spans=list(members) in (["compact"], ["minilm"]),
    )


def _build_numpy_runtime(
    members: Sequence[_Member], rule: str, precision: str | None
) -> NumpyRuntime | None:
    """Returns a runtime on NumPy and LiteRT, or None if any member needs TensorFlow."""
    models = []
    for member in members:
        model = _read_litert_model(member, precision)
        if model is None:
            return None
        models.append(model)
    with use_backend("numpy"):
        arguments = [
            _PipelineArguments(
                build_litert_scorer(model, quantize=precision != "float32"),
                model.calibration,
                model.abstains,
                threshold=model.threshold,
            )
            for model in models
        ]
    return NumpyRuntime(AnswerPipeline(*_combine_members(arguments, rule)))


def _read_litert_model(member: _Member, precision: str | None) -> StoredModel | None:
    """Returns the member's model if it is to run on LiteRT."""
    if precision == "mixed_bfloat16":
        return None
    if member == "minilm":
        uses_gpu = precision != "int8" and cpu.has_nvidia_gpu()
        return None if uses_gpu else read_model(PRETRAINED / "minilm")
    # compact starts far sooner on LiteRT, but answers in bulk at about half of TensorFlow's rate.
    if not is_tracing_skipped.get():
        return None
    if isinstance(member, StoredModel):
        # A transformer of any size may be here, and LiteRT would read each window on one core.
        return (
            member if member.architecture != "Transformer" and has_litert_network(member) else None
        )
    return read_model(PRETRAINED / "compact") if member == "compact" else None


def _build_tensorflow_runtime(
    members: Sequence[_Member],
    rule: str,
    effort: int | None,
    any_transformer: bool,
    precision: str | None,
) -> "TensorFlowRuntime":
    from qa_models.inference.graph import AnswerGraph
    from qa_models.inference.tensorflow_runtime import TensorFlowRuntime

    if precision == "int8" and not cpu.has_int8():
        raise InputError('precision="int8" requires Linux, AVX2 and oneDNN, except for "minilm".')
    with cpu.device_for(any_transformer):
        arguments = [_build_keras_member(member, effort, precision) for member in members]
        return TensorFlowRuntime(AnswerGraph(*_combine_members(arguments, rule)), any_transformer)


def _build_keras_member(
    member: _Member, effort: int | None, precision: str | None
) -> _PipelineArguments:
    from qa_models.inference.keras_scorer import KerasScorer

    int8 = _uses_int8(member, precision)
    if member != "accurate":
        if isinstance(member, StoredModel):
            run = _build_run(member, precision)
        else:
            run = open_run(member, precision) if isinstance(member, str) else member
        return _PipelineArguments(
            KerasScorer(run, int8), run.calibration, run.abstains, threshold=run.threshold
        )
    efforts = json.loads((PRETRAINED / "accurate.json").read_bytes())["efforts"]
    settings = efforts.get(str(1 if effort is None else effort))
    if settings is None:
        raise InputError(f"effort must be one of {', '.join(efforts)}. Received: {effort!r}.")
    second = KerasScorer(open_run("tinyroberta", precision), int8)
    first = KerasScorer(open_run("compact"))
    cascade = Cascade(first, second, CascadeSettings(**settings["cascade"]))
    return _PipelineArguments(
        cascade, Calibration(**settings["calibration"]), False, settings["margin"]
    )


def _uses_int8(member: _Member, precision: str | None) -> bool:
    """Returns whether a member's transformer multiplies in 8 bits on TensorFlow."""
    if precision is None:
        return member == "accurate" and cpu.prefers_int8()
    return precision == "int8"


def _combine_members(members: Sequence[_PipelineArguments], rule: str) -> _PipelineArguments:
    """Returns the only member, or an ensemble with the members' mean calibration."""
    if len(members) == 1:
        return members[0]
    scorers, calibrations, abstains, *_ = zip(*members, strict=True)
    calibration = Calibration(*np.mean(calibrations, axis=0).tolist())
    return _PipelineArguments(Ensemble(scorers, rule), calibration, all(abstains))


def _open_export(version: epath.Path, precision: str | None, any_transformer: bool) -> Reader:
    from qa_models.inference.export import load_export
    from qa_models.inference.tensorflow_runtime import TensorFlowRuntime

    if precision is not None:
        raise InputError("An export keeps the precision that it was saved with.")
    metadata = read_about(version)
    with cpu.device_for(any_transformer):
        runtime = TensorFlowRuntime(load_export(version), any_transformer)
    reader = Reader(runtime, metadata["format_version"], functools.partial(load, str(version)))
    read_words = metadata.get("read_words", reader.read_words)
    reader.read_words = None if read_words == EVERYTHING else read_words
    return reader
