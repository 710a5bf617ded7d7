"""Transformers, ensembles and the cascade."""

import pickle

import numpy as np
import pytest
import tensorflow as tf
from tensorflow.core.protobuf import saved_model_pb2

import qa_models
from qa_models import models
from qa_models.inference import cpu
from qa_models.inference.cascade import Cascade, CascadeSettings
from qa_models.inference.graph import AnswerGraph, without_tracing
from qa_models.inference.keras_scorer import KerasScorer
from qa_models.inference.tensorflow_runtime import TensorFlowRuntime
from qa_models.storage.metadata import has_transformer
from qa_models.storage.new_run import new_run
from qa_models.storage.run_folder import Calibration, save_run
from qa_models.text.encoder import Encoder
from qa_models.text.sentences import number_sentences
from qa_models.text.words import split_words, to_tensor

QUESTIONS = ["When was the bridge built?", "Who built the mill, and in what year was it?", "What?"]
CONTEXTS = ["The bridge was built in 1932. Who knows why.", "Mills were built in 1800. " * 30, ""]


@pytest.fixture(scope="module")
def transformer(tiny_backbone):
    run = new_run(models.TransformerConfig(backbone=tiny_backbone, overlap=32))
    run.model.span.kernel.assign(np.random.default_rng(0).normal(size=(8, 2)))
    return run


@pytest.fixture(scope="module")
def transformer_reader(transformer):
    return qa_models.Reader.from_run(transformer)


@pytest.fixture(scope="module")
def folders(tiny_folder, transformer, tmp_path_factory):
    save_run(transformer, folder := tmp_path_factory.mktemp("transformer"))
    return [tiny_folder, folder]


def test_the_transformer_reads_berts_input_and_pools_pieces(transformer):
    tokens = split_words(to_tensor(["who was", "who", "the ab", "a"]))
    lexicon = Encoder(transformer.vocabulary)(tokens.distinct)
    batch = models.Batch(
        *(lexicon.words(ids.to_tensor(-1)) for ids in (tokens.ids[2:], tokens.ids[:2]))
    )
    pieces = ["[CLS]", "who", "was", "[SEP]", "the", "a", "##b", "[SEP]"]
    inputs = {
        "token_ids": tf.constant(
            [[transformer.vocabulary.tokens.index(piece) for piece in pieces]]
        ),
        "segment_ids": tf.constant([[0] * 4 + [1] * 4]),
        "padding_mask": tf.ones([1, 8], tf.int32),
    }
    states = transformer.model.backbone(inputs)["sequence_output"]
    expected = transformer.model.span(states)[0].numpy()
    logits = transformer.model(batch)
    np.testing.assert_allclose(logits.start[0], expected[[4, 5], 0], atol=1e-4)
    np.testing.assert_allclose(logits.end[0], expected[[4, 6], 1], atol=1e-4)


@pytest.mark.parametrize("family", ["BertBackbone", "DistilBertBackbone", "RobertaBackbone"])
def test_the_tuned_pass_equals_the_backbones_own(family):
    sizes = {"num_layers": 2, "num_heads": 2, "hidden_dim": 8, "intermediate_dim": 16}
    model = models.build(
        models.TransformerConfig(family=family, vocabulary_size=200, dropout=0.0, **sizes)
    )
    random = np.random.default_rng(0)
    model.set_weights([random.normal(0, 0.5, weight.shape) for weight in model.weights])
    ids, mask = tf.constant(random.integers(0, 200, (2, 6)), tf.int32), tf.sequence_mask([6, 4])
    inputs = {"token_ids": ids, "padding_mask": tf.cast(mask, tf.int32)}
    inputs |= {"segment_ids": ids % 2} if family == "BertBackbone" else {}
    tuned, own = (model.encode(inputs, training)[mask] for training in (False, True))
    np.testing.assert_allclose(tuned, own, atol=1e-5)


@pytest.mark.usefixtures("untraced")
def test_no_word_is_lost_past_the_backbones_limit(transformer_reader):
    together = transformer_reader.word_logits(QUESTIONS, CONTEXTS)
    assert len(together[1].start) == 30 * 6 and (together[1].start > -100).all()
    for row in (0, 1):
        [alone] = transformer_reader.word_logits([QUESTIONS[row]], [CONTEXTS[row]])
        np.testing.assert_allclose(alone.start, together[row].start, atol=1e-4)


@pytest.mark.skipif(not cpu.has_int8(), reason="Needs AVX2 and oneDNN.")
@pytest.mark.usefixtures("untraced")
def test_a_transformer_in_int8_is_near_its_float_self(folders, transformer_reader):
    quantised = pickle.loads(pickle.dumps(qa_models.load(folders[1], precision="int8")))
    near, exact = (
        reader.word_logits(QUESTIONS, CONTEXTS)[1].start
        for reader in (quantised, transformer_reader)
    )
    assert 0 < np.abs(near - exact).max() < np.ptp(exact) / 20
    with pytest.raises(ValueError, match="int8 is for a transformer"):
        qa_models.load(folders[0], precision="int8")


def test_a_question_too_long_for_the_backbone_is_refused(transformer_reader):
    assert transformer_reader.answer("a " * 61, CONTEXTS[1])
    with pytest.raises(ValueError, match="index 1 has 62 word pieces, and at most 61"):
        transformer_reader.answer_batch(["a", "a " * 62], CONTEXTS[:2])


@pytest.mark.slow
def test_an_ensemble_averages_probabilities_and_exports_with_core_ops(
    folders, tiny_reader, transformer_reader, tmp_path
):
    ensemble = qa_models.load(folders, precision="float32")
    with without_tracing():
        one, other, both = (
            reader.word_logits(QUESTIONS, CONTEXTS)[1].end
            for reader in (tiny_reader, transformer_reader, ensemble)
        )
    np.testing.assert_allclose(np.exp(both), (np.exp(one) + np.exp(other)) / 2, rtol=1e-3)

    with open(f"{ensemble.export(tmp_path)}/saved_model.pb", "rb") as file:
        [graph] = saved_model_pb2.SavedModel.FromString(file.read()).meta_graphs
    used = {op.name for op in graph.meta_info_def.stripped_op_list.op}
    assert {op for op in used if not hasattr(tf.raw_ops, op) or "PyFunc" in op} == set()
    assert has_transformer(tmp_path)


@pytest.mark.usefixtures("untraced")
def test_the_confident_rule_takes_the_surer_members_answer(
    folders, tiny_reader, transformer_reader
):
    ensemble = qa_models.load(folders, rule="confident", precision="float32")
    questions, contexts = QUESTIONS[:2] * 2, CONTEXTS[:2] + ["Who was in the bridge", "of the mill"]
    answers = (
        r.answer_batch(questions, contexts) for r in (ensemble, tiny_reader, transformer_reader)
    )
    for [chosen], [one], [other] in zip(*answers, strict=True):
        surer = max(one, other, key=lambda answer: answer.score)
        assert (chosen.start, chosen.end) == (surer.start, surer.end)
        assert chosen.score == pytest.approx(surer.score, rel=1e-3)


def cascade_reader(first, second, **settings):
    defaults = dict(least_share=0, lead_in=0, most_words=10**6, span_weight=1, answer_weight=1)
    cascade = Cascade(
        KerasScorer(first), KerasScorer(second), CascadeSettings(**defaults | settings)
    )
    return qa_models.Reader(
        TensorFlowRuntime(AnswerGraph(cascade, Calibration(), abstains=False), False)
    )


def test_the_cascade_asks_its_second_stage_every_question_that_fits(
    tiny_run, transformer, tiny_reader, transformer_reader
):
    questions = [QUESTIONS[0], QUESTIONS[0], "a " * 62, "What?"]
    contexts = ["1932", CONTEXTS[1], CONTEXTS[1], ""]
    logits = cascade_reader(tiny_run, transformer).word_logits(questions, contexts)
    for row, stage in enumerate([transformer_reader, transformer_reader, tiny_reader]):
        [expected] = stage.word_logits([questions[row]], [contexts[row]])
        np.testing.assert_allclose(logits[row].start, expected.start, atol=1e-3)


@pytest.mark.usefixtures("untraced")
def test_the_second_stage_judges_the_likeliest_sentence_of_a_folder(
    tiny_run, transformer, tiny_reader, transformer_reader
):
    texts = ["The bridge was built in 1932.", "Who knows why?", "Mills are of stone."]
    [first] = tiny_reader.word_logits(QUESTIONS[:1], [" ".join(texts)])
    likeliest = texts[np.add.reduceat(np.exp(first.start), [0, 7, 11]).argmax()]
    [alone] = transformer_reader.word_logits(QUESTIONS[:1], [likeliest])
    reader = cascade_reader(tiny_run, transformer, most_words=1)
    [mixed] = reader.word_logits(QUESTIONS[:1], [" ".join(texts)])
    assert np.exp(mixed.start).sum() == pytest.approx(np.exp(alone.start).sum(), rel=1e-3)
    [answer] = reader.search(QUESTIONS[0], texts)
    assert answer.text in texts[answer.document]


@pytest.mark.usefixtures("untraced")
def test_only_a_short_text_is_read_whole(tiny_run, transformer, transformer_reader):
    reader = cascade_reader(tiny_run, transformer, most_words=1, whole_words=20)
    asked = QUESTIONS[:1] * 2, CONTEXTS[:2]
    (short, long), (whole, all_of_it) = (
        r.word_logits(*asked) for r in (reader, transformer_reader)
    )
    np.testing.assert_allclose(short.start, whole.start, atol=1e-3)
    assert not np.allclose(long.start, all_of_it.start, atol=1)


def test_sentences():
    texts = ["Mr. Li paid 1.5 in the U.S. Army. It rose? Yes", "b " * 100, 'it is late. "go." So']
    tokens = split_words(to_tensor(texts))
    sentences = number_sentences(tokens.distinct, tokens.ids)
    assert np.bincount(sentences).tolist() == [15, 3, 1, 64, 36, 4, 4, 1]
