import itertools
import string
import unicodedata

import numpy as np
import pytest
import tensorflow as tf
from hypothesis import given
from hypothesis import strategies as st

from qa_models.backends import ops, use_backend
from qa_models.storage.run_folder import load_word_table
from qa_models.text import characters
from qa_models.text.batch import MAX_PIECES, SHAPES
from qa_models.text.encoder import Encoder, fold
from qa_models.text.vocabulary import Vocabulary
from qa_models.text.words import split_words, to_tensor
from tests.both_backends import to_lists, trace_on_tensorflow

pytestmark = pytest.mark.usefixtures("backend")

split = trace_on_tensorflow(split_words, [tf.TensorSpec([None], tf.string)])
TEXT = st.text(st.sampled_from("ab1É.,$€ \n\xa0\u200b\ufeff\u0301図🎉—"), max_size=30)


def spans_by_hand(text):
    spans, open_word = [], False
    for place, character in enumerate(text):
        category = unicodedata.category(character)
        if character.isspace():
            open_word = False
        elif character in string.punctuation + "図🎉" or category[0] == "P":
            spans.append([place, place + 1])
            open_word = False
        elif category != "Cf":
            if not open_word:
                spans.append([place, None])
            spans[-1][1], open_word = place + 1, True
    return spans


@given(st.lists(TEXT, max_size=4))
def test_words_and_offsets_follow_the_rules(texts):
    tokens = split(to_tensor(texts))
    words = [word.decode() for word in np.asarray(tokens.distinct)]
    rows = zip(texts, *(to_lists(field) for field in tokens[1:]), strict=True)
    for text, ids, starts, ends in rows:
        spans = spans_by_hand(text)
        assert [list(span) for span in zip(starts, ends, strict=True)] == spans
        visible = [text[a:b].replace("\u200b", "").replace("\ufeff", "") for a, b in spans]
        assert [words[i].strip() for i in ids] == visible
        gaps = [text[a[1] : b[0]] for a, b in itertools.pairwise(spans)]
        is_spaced = [words[i].startswith(" ") for i in ids]
        assert is_spaced == [any(map(str.isspace, gap)) for gap in ["", *gaps][: len(ids)]]


def test_half_a_surrogate_pair_keeps_its_place():
    assert to_lists(split(to_tensor(["a\ud83d b"])).starts) == [[0, 1, 3]]


@given(st.lists(st.text(st.characters(min_codepoint=1, max_codepoint=0xD7FF)), max_size=4))
def test_folding_in_the_graph_equals_folding_in_python(words):
    folded = [word.decode() for word in np.asarray(fold(to_tensor(words)))]
    assert folded == ["".join(map(characters.fold, word)) for word in words]


def pieces_of(vocabulary, words):
    lexicon = Encoder(vocabulary)(to_tensor(words))
    rows = zip(np.asarray(lexicon.pieces).tolist(), np.asarray(lexicon.counts), strict=True)
    return [row[:count] for row, count in rows]


@pytest.mark.parametrize(
    "word, expected",
    [
        ("Bridge", ["bridge"]),
        ("brídges", ["bridge", "##s"]),
        ("wasp", ["was", "##p"]),
        ("aжb", ["[UNK]"]),
        ("\u0301", ["[UNK]"]),
        ("#", ["#"]),
        ("z" * 300, ["z"] + ["##z"] * (MAX_PIECES - 1)),
    ],
)
def test_word_pieces(tiny_vocabulary, word, expected):
    assert [tiny_vocabulary.tokens[i] for i in pieces_of(tiny_vocabulary, [word])[0]] == expected


def test_a_cased_vocabulary_keeps_case():
    vocabulary = Vocabulary(["[UNK]", "a", "A"], {}, cased=True)
    assert pieces_of(vocabulary, ["A", "a", "á"]) == [[2], [1], [0]]


@use_backend("tensorflow")
def test_unknown_words_get_different_hashed_ids():
    known, *unknown = pieces_of(Vocabulary(["cat"], {}, buckets=64), ["Cat", "dog", "Dog", "emu"])
    assert known == [0]
    assert unknown[0] == unknown[1] != unknown[2]
    assert all(1 <= piece <= 64 for pieces in unknown for piece in pieces)


def test_keys_match_as_written_lower_cased_and_stemmed():
    words = ["Building", "building", "builds", "chloroplasts", "chloroplast"]
    keys = np.asarray(Encoder(load_word_table()[0])(to_tensor(words)).keys)
    assert (keys[0] == keys[1]).tolist() == [False, True, True]
    assert (keys[1] == keys[2]).tolist() == (keys[3] == keys[4]).tolist() == [False, False, True]


def test_shapes_and_characters(tiny_vocabulary):
    lexicon = Encoder(tiny_vocabulary)(to_tensor(["ÉU", "1932", "b52", "€"]))
    names = [
        {n for bit, n in enumerate(SHAPES) if s >> bit & 1} for s in np.asarray(lexicon.shapes)
    ]
    assert names == [
        {"capital", "all capitals"},
        {"digits", "year", "has a digit"},
        {"has a digit"},
        {"punctuation"},
    ]
    assert bytes(np.asarray(lexicon.characters[2]).tolist()) == b"b52" + bytes(13)


@pytest.mark.parametrize("width", [None, 7])
def test_a_lexicon_lays_pieces_end_to_end(tiny_vocabulary, width):
    lexicon = Encoder(tiny_vocabulary)(to_tensor(["the", "abc"]))
    words = lexicon.words(ops.constant([[1, 0, -1], [-1, -1, -1]]), width)
    padding = (width or 4) - 4
    tokens = [tiny_vocabulary.tokens[i] for i in words.pieces[0]]
    assert tokens == ["a", "##b", "##c", "the"] + ["[PAD]"] * padding
    assert np.asarray(words.word_ids).tolist() == [
        [0, 0, 0, 1] + [-1] * padding,
        [-1] * (width or 4),
    ]
    assert np.asarray(words.mask).tolist() == [[True, True, False], [False] * 3]
