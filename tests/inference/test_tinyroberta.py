"""RoBERTa under keras-nlp, against the checkpoint's own tokeniser and logits."""

import dataclasses

import huggingface_hub
import numpy as np
import pytest
import tensorflow as tf
import tokenizers
from hypothesis import given
from hypothesis import strategies as st

import qa_models
from qa_models.inference.checkpoints import CHECKPOINTS
from qa_models.inference.passages import Passages
from qa_models.inference.pretokens import join_pretokens
from qa_models.loading import open_run
from qa_models.storage.run_folder import Calibration, load_run, save_run
from qa_models.text.encoder import Encoder
from qa_models.text.words import split_words, to_tensor

QUESTION = "What's the city's name?"
CONTEXT = "Ada's ship (the \"Tern\"), left Tromsø in 1932; it didn't return."


@pytest.fixture(scope="module")
def run():
    try:
        return dataclasses.replace(open_run("tinyroberta", "float32"), calibration=Calibration())
    except OSError as error:
        pytest.skip(str(error))


@pytest.fixture(scope="module")
def tokenisers(run):
    encoder = Encoder(run.vocabulary)

    @tf.function(input_signature=[tf.TensorSpec([None], tf.string)])
    def ours(texts):
        tokens = split_words(texts)
        passages, _ = join_pretokens(Passages(tokens.distinct, tokens.ids, tokens.ids, tf.range(1)))
        return encoder(passages.distinct).words(passages.ids.values[None]).pieces[0]

    named = CHECKPOINTS["tinyroberta"]
    path = huggingface_hub.hf_hub_download(
        named.repository, "tokenizer.json", revision=named.revision
    )
    return ours, tokenizers.Tokenizer.from_file(path)


WORDS = ["the", "Unbelievably", "aaaaaaa", "1,234.5", "Müller's", "don't", "'s", "(x).", '"so",']
WORDS += ["http://a.b/c?d=1", "...", "€5", "70°C", "naïve—yes", "x86_64", "they'll'", "🎉"]


@given(st.lists(st.sampled_from(WORDS), min_size=1, max_size=6).map(" ".join))
def test_the_pieces_are_the_checkpoints_own(tokenisers, text):
    ours, theirs = tokenisers
    assert ours(to_tensor([text])).numpy().tolist() == theirs.encode(text).ids[1:-1]


@pytest.mark.usefixtures("untraced")
def test_the_logits_are_pytorchs(run):
    """The figures are from transformers' `RobertaForQuestionAnswering`, in float32."""
    [logits] = qa_models.Reader.from_run(run).word_logits([QUESTION], [CONTEXT])
    words = [CONTEXT[a:b] for a, b in zip(logits.starts, logits.ends, strict=True)]
    start = logits.start[[words.index(word) for word in ("Ada", "Tern", "1932")]]
    np.testing.assert_allclose(
        start - logits.start[words.index("Tromsø")], [-4.749, -4.76, -6.244], atol=2e-3
    )


@pytest.mark.usefixtures("untraced")
def test_a_run_folder_keeps_the_byte_pairs(run, tmp_path):
    save_run(run, tmp_path, small=True)
    loaded = load_run(tmp_path)
    assert loaded.vocabulary == run.vocabulary
    assert qa_models.Reader.from_run(loaded).answer(QUESTION, CONTEXT)[0].text == "Tromsø"
