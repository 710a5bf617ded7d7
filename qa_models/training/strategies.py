"""Where and in what precision a run computes."""

import contextlib
import functools
import os
from collections.abc import Iterator

import keras
import tensorflow as tf

from qa_models.errors import InputError
from qa_models.inference import cpu
from qa_models.progress import say
from qa_models.training.settings import Settings

STRATEGIES = ("default", "mirrored", "multi_worker", "tpu")
PRECISIONS = ("float32", "mixed_bfloat16", "mixed_float16", "auto")
_FEWEST_ROWS_FOR_A_THREAD = 4
_CUDA = "For NVIDIA's GPUs, pip install 'qa-models[cuda]'."
_TPU = "On a TPU VM, pip install 'qa-models[tpu]'."


@functools.cache
def make_strategy(name: str) -> tf.distribute.Strategy:
    """Returns the named strategy. `multi_worker` and `tpu` must come before any other TF op.

    A process gets one of each: a second would reuse the first one's keys for its all-reduces.
    """
    if name == "default":
        return tf.distribute.get_strategy()
    if name == "mirrored":
        devices = tf.config.list_logical_devices("GPU") or tf.config.list_logical_devices("CPU")
        if devices[0].device_type != "GPU":
            say(f"TensorFlow finds no GPU, so the mirrored strategy runs on the CPU. {_CUDA}")
        return tf.distribute.MirroredStrategy([device.name for device in devices])
    if name == "multi_worker":
        return _multi_worker_strategy()
    if name == "tpu":
        return _tpu_strategy()
    raise InputError(f"Unknown strategy {name!r}. Choose from: {', '.join(STRATEGIES)}.")


def _multi_worker_strategy() -> tf.distribute.Strategy:
    if not os.environ.get("TF_CONFIG"):
        raise InputError("The multi_worker strategy needs TF_CONFIG to describe the cluster.")
    try:
        return tf.distribute.MultiWorkerMirroredStrategy()
    except RuntimeError as error:
        raise InputError(
            f"The multi_worker strategy must start before TensorFlow runs anything else: {error}"
        ) from error


def _tpu_strategy() -> tf.distribute.Strategy:
    # Given no name, the resolver would ask Google's metadata server for one.
    name = os.environ.get("TPU_NAME")
    if not name:
        raise InputError("The tpu strategy needs TPU_NAME: 'local' on a TPU VM, or a pod's name.")
    try:
        resolver = tf.distribute.cluster_resolver.TPUClusterResolver(name)
        tf.config.experimental_connect_to_cluster(resolver)
        tf.tpu.experimental.initialize_tpu_system(resolver)
    except (RuntimeError, ImportError, ValueError, tf.errors.OpError) as error:
        cause = getattr(error, "message", None) or error
        raise InputError(
            f"No TPU answers to TPU_NAME={name!r}. {_TPU} TensorFlow says: {cause}"
        ) from error
    return tf.distribute.TPUStrategy(resolver)


def device_kind(strategy: tf.distribute.Strategy) -> str:
    """The kind of device that takes the steps: "TPU", "GPU" or "CPU"."""
    if isinstance(strategy, tf.distribute.TPUStrategy):
        return "TPU"
    return "GPU" if tf.config.list_logical_devices("GPU") else "CPU"


def share_out(strategy: tf.distribute.Strategy, settings: Settings) -> tuple[int, range]:
    """The parts of a step, one for each replica or else for each CPU thread, and this process's."""
    if strategy is not tf.distribute.get_strategy():
        contexts: list[tf.distribute.experimental.ValueContext] = []
        strategy.experimental_distribute_values_from_function(contexts.append)  # This process's.
        own = [context.replica_id_in_sync_group for context in contexts]
        return strategy.num_replicas_in_sync, range(own[0], own[-1] + 1)
    most = min(cpu.cores(), cpu.BATCHES_AT_ONCE, settings.batch_size // _FEWEST_ROWS_FOR_A_THREAD)
    is_whole = settings.xla or device_kind(strategy) != "CPU"
    parts = settings.threads or (1 if is_whole else max(1, most))
    return parts, range(parts)


def describe_devices(strategy: tf.distribute.Strategy, settings: Settings) -> str:
    """Such as "4 GPUs, with XLA"."""
    kind, (parts, _) = device_kind(strategy), share_out(strategy, settings)
    if strategy is tf.distribute.get_strategy():
        kind, parts = ("CPU thread", parts) if kind == "CPU" else (kind, 1)
    return f"{parts} {kind}{'s' * (parts > 1)}{', with XLA' * settings.xla}"


def is_chief(strategy: tf.distribute.Strategy) -> bool:
    """Says whether this process is the one that evaluates and writes to the run folder."""
    if isinstance(strategy, tf.distribute.MultiWorkerMirroredStrategy):
        return bool(strategy.extended.should_checkpoint)
    return True


def from_every_worker(strategy: tf.distribute.Strategy, value: int) -> set[int]:
    """Waits for all workers to get here and returns the values that they brought."""
    if not isinstance(strategy, tf.distribute.MultiWorkerMirroredStrategy):
        return {value}
    values = strategy.run(lambda: tf.constant([value], tf.int64))
    return set(strategy.gather(values, axis=0).numpy().tolist())


def choose_precision(precision: str, kind: str) -> str:
    """The dtype policy for one of `PRECISIONS` on this kind of device."""
    if precision not in PRECISIONS:
        raise InputError(f"Unknown precision {precision!r}. Choose from: {', '.join(PRECISIONS)}.")
    if precision != "auto":
        return precision
    if kind == "GPU":
        return "mixed_float16"
    return "mixed_bfloat16" if kind == "TPU" or cpu.has_bfloat16() else "float32"


@contextlib.contextmanager
def scope(strategy: tf.distribute.Strategy | None, precision: str) -> Iterator[None]:
    """Gives the layers made inside it a strategy and a precision, then restores the caller's."""
    before = keras.config.dtype_policy()
    keras.config.set_dtype_policy(precision)
    try:
        with strategy.scope() if strategy else contextlib.nullcontext():
            yield
    finally:
        keras.config.set_dtype_policy(before)


@contextlib.contextmanager
def naming_lost_workers(strategy: tf.distribute.Strategy) -> Iterator[None]:
    """Turns the errors with which TensorFlow meets a missing worker into one line."""
    errors = tf.errors
    lost = (errors.UnavailableError, errors.AbortedError, errors.CancelledError)
    try:
        yield
    except lost as error:
        if not isinstance(strategy, tf.distribute.MultiWorkerMirroredStrategy):
            raise
        raise ConnectionError(
            "Another worker has stopped. Run the same command on all workers to resume. "
            f"TensorFlow says: {error.message.strip().splitlines()[-1]}"
        ) from error
