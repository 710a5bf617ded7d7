"""All that is decided for a CPU's sake: threads, oneDNN, precision and the size of a batch.

TensorFlow is imported on use, because a launcher asks here before it starts TensorFlow.
"""

import contextlib
import functools
import os
import pathlib
import sys
from collections.abc import Callable
from typing import Any

from qa_models.text.batch import Tensor

# The same on every machine, so that an export does not depend on the one that made it.
BATCHES_AT_ONCE = 8
_GPU_DEVICE_FILES = ("/dev/nvidiactl", "/dev/dxg")  # On Linux, and under WSL.
_first_process = functools.cache(os.getpid)


def cores() -> int:
    """The cores that this process may use."""
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


def has_bfloat16() -> bool:
    """Whether the CPU multiplies bfloat16 itself, and oneDNN is there to use that."""
    return _onednn_has("avx512_bf16")


def has_int8() -> bool:
    """Whether oneDNN is there, with a fast product of 8-bit integers for this CPU."""
    return _onednn_has("avx2")


def _onednn_has(instructions: str) -> bool:
    """Known only on Linux."""
    cpu, onednn = pathlib.Path("/proc/cpuinfo"), os.environ.get("TF_ENABLE_ONEDNN_OPTS") != "0"
    return onednn and cpu.exists() and instructions in cpu.read_text()


def has_nvidia_gpu() -> bool:
    """Returns whether a CUDA device may be available, without importing TensorFlow."""
    if os.environ.get("CUDA_VISIBLE_DEVICES") in ("", "-1"):
        return False
    return any(map(os.path.exists, _GPU_DEVICE_FILES))


def prefers_int8() -> bool:
    """Whether 8 bits are known to be a transformer's fastest form here."""
    import tensorflow as tf

    return has_int8() and not has_bfloat16() and not tf.config.get_visible_devices("GPU")


def device_for(has_transformer: bool) -> contextlib.AbstractContextManager:
    """A small reader answers faster on a CPU than on a GPU, and leaves the GPU's memory alone."""
    import tensorflow as tf

    if os.getpid() != _first_process():  # TensorFlow would wait for ever for its lost threads.
        raise RuntimeError(
            "This reader uses TensorFlow, which cannot run in a process that was forked after it "
            'started. Start workers with multiprocessing.get_context("spawn"), and pass them the '
            "reader."
        )
    return contextlib.nullcontext() if has_transformer else tf.device("CPU:0")


def batch_words(config: Any, int8: bool = False) -> int:
    """The words of a batch in answering: enough to hide each op's cost, and no more.

    A loop over words has many short ops. A model without one does better inside the cache.
    """
    from qa_models import models

    if isinstance(config, models.TransformerConfig):
        return 448 if int8 else 1024  # Scaling takes many passes over each state.
    if isinstance(config, models.BidafConfig):
        return 3072  # The blend is four times as wide as a state, and fills the cache sooner.
    if isinstance(config, models.QANetConfig) and "gru" not in (config.encoder, config.modeller):
        return 768
    return 2048 if avoids_onednn(config) else 6144


def avoids_onednn(config: Any) -> bool:
    """Whether a model has no loop, and in float32 only the ops of `kernels.any_shape`."""
    from qa_models import models

    return isinstance(config, models.CompactConfig) and config.recurrence == "parallel_gru"


def on_one_core(function: Callable, number: Tensor) -> list[Tensor]:
    """`function(number)`, with none of its ops split over cores, whatever the process's setting.

    Unlike that setting, this goes into an export. It rules out oneDNN's ops, and `function` must
    read no variable: one that is restored on a GPU would be out of its reach.
    """
    import tensorflow as tf

    if tf.executing_eagerly():
        return function(number)
    traced = tf.function(function, autograph=False).get_concrete_function(
        tf.TensorSpec([], number.dtype)
    )
    outputs = tf.raw_ops.MapDefun(
        arguments=[number[None]],
        captured_inputs=traced.captured_inputs,
        output_types=[output.dtype for output in traced.outputs],
        output_shapes=[output.shape for output in traced.outputs],
        f=traced,
        max_intra_op_parallelism=1,
    )
    return [output[0] for output in outputs]


def tune_process(has_transformer: bool, needs_onednn: bool) -> None:
    """Process-wide settings for small models. Only a launcher may call this.

    It has an effect only before TensorFlow is imported, and the user's own settings stand.
    """
    if has_transformer or "tensorflow" in sys.modules:
        return
    # A small model's ops are too short to split over cores that other batches keep busy.
    os.environ.setdefault("TF_NUM_INTRAOP_THREADS", str(max(1, cores() // BATCHES_AT_ONCE)))
    if not needs_onednn:  # It keeps code for each new shape, and gains nothing in float32.
        os.environ.setdefault("TF_ENABLE_ONEDNN_OPTS", "0")
