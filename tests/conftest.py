import dataclasses
import gc
import os
import pathlib
import string

import huggingface_hub.constants
import keras
import numpy as np
import pytest
import tensorflow as tf
from hypothesis import HealthCheck, settings

import qa_models
from qa_models import models
from qa_models.backends import use_backend
from qa_models.inference.graph import without_tracing
from qa_models.storage.run_folder import Run, save_run
from qa_models.text.vocabulary import Vocabulary

# Tracing makes millions of objects that stay, and the collector would visit them again and again.
gc.set_threshold(200_000, 20, 100)
tf.config.threading.set_intra_op_parallelism_threads(1)  # The tests' processes keep all cores busy.
os.environ.setdefault("XLA_FLAGS", "--xla_backend_optimization_level=0")  # It compiles sooner.
# The hub's client overflows on a timeout of more than some weeks.
huggingface_hub.constants.HF_HUB_ETAG_TIMEOUT = min(
    huggingface_hub.constants.HF_HUB_ETAG_TIMEOUT, 600
)
# These precede the test modules' imports: Haystack reads its variable on import.
os.environ["HAYSTACK_TELEMETRY_ENABLED"] = "False"
os.environ["LANGSMITH_TRACING_V2"] = "false"  # Takes precedence over LangSmith's other variables.
os.environ["LANGSMITH_TRACING"] = "false"

settings.register_profile(
    "quick",
    derandomize=True,
    max_examples=40,
    deadline=None,
    database=None,
    suppress_health_check=[HealthCheck.too_slow],
)
settings.load_profile("quick")

DATA = pathlib.Path(__file__).parent.parent.parent / "shared" / "data"


@pytest.fixture(scope="module", params=["numpy", "tensorflow"])
def backend(request):
    """Runs a module's tests once on each backend."""
    with use_backend(request.param):
        yield request.param


@pytest.fixture
def untraced():
    """For a test that asks a new reader only a few questions, and needs no graph."""
    with without_tracing():
        yield


@pytest.fixture(scope="session")
def shared_data():
    if not DATA.is_dir():
        pytest.skip("needs the public data sets in ../shared/data")
    return DATA


@pytest.fixture(scope="session")
def tiny_vocabulary():
    """A few words, and single letters to spell the others."""
    letters = string.ascii_lowercase + string.digits
    words = ["[PAD]", "[UNK]", "[CLS]", "[SEP]", "[MASK]", "the", "was", "in", "built", "bridge"]
    words += ["when", "who", "what", "where", "is", "of"]
    pieces = [*letters, *string.punctuation, *(f"##{letter}" for letter in letters)]
    return Vocabulary(words + pieces, {"bridge": "bridg"})


@pytest.fixture(scope="session")
def tiny_run(tiny_vocabulary):
    """The bundled architecture, narrow and untrained. Tests must not change its weights."""
    keras.utils.set_random_seed(0)
    table = np.random.default_rng(0).normal(size=(tiny_vocabulary.size, 8)).astype("float32")
    sizes = {"width": 8, "hidden": 8, "heads": 2, "window": 128, "overlap": 32}
    config = dataclasses.replace(models.PRESETS["compact"], **sizes)
    return Run(models.build(config, table), tiny_vocabulary, table)


@pytest.fixture(scope="session")
def tiny_folder(tiny_run, tmp_path_factory):
    folder = tmp_path_factory.mktemp("tiny") / "run"
    save_run(tiny_run, folder)
    return folder


@pytest.fixture(scope="session")
def tiny_reader(tiny_run):
    return qa_models.Reader.from_run(tiny_run)


@pytest.fixture(scope="session")
def compact():
    """The bundled reader."""
    return qa_models.load()


@pytest.fixture(scope="session")
def tiny_backbone(tiny_vocabulary, tmp_path_factory):
    """The folder of an untrained keras-nlp BERT preset that reads 128 pieces."""
    import keras_nlp

    folder = str(tmp_path_factory.mktemp("backbone"))
    keras.utils.set_random_seed(0)
    keras_nlp.models.BertBackbone(
        tiny_vocabulary.size, 1, 2, 8, 16, max_sequence_length=128
    ).save_to_preset(folder)
    keras_nlp.models.BertTokenizer(tiny_vocabulary.tokens, lowercase=True).save_to_preset(folder)
    return folder
