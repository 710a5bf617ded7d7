import random

from qa_models.query_noise import NoiseRates, add_query_noise, load_synonyms
from recipes.data.calibration_set import sample_queries
from tfrecords import Example, Span

QUESTION = "What is the default port of OpenVPN?"


def sample_variants(question, *rates):
    rng = random.Random(0)
    return {add_query_noise(question, rng, NoiseRates(*rates)).rstrip("?") for _ in range(200)}


def test_zero_rates_preserve_words():
    assert sample_variants(QUESTION, 0, 0, 0) == {QUESTION.rstrip("?")}


def test_keyword_queries_drop_stop_words():
    assert sample_variants(QUESTION, 1, 0, 0) == {
        "OpenVPN default port",
        "default port OpenVPN",
        "What default port OpenVPN",
    }


def test_synonyms_come_from_bundled_table():
    expected = {f"Who {synonym}" for synonym in load_synonyms()["purchase"]}
    assert sample_variants("Who purchase?", 0, 1, 0) == expected


def test_typo_deletes_or_doubles_one_interior_letter():
    expected = {f"A {word}" for word in ["vlve", "vave", "vale", "vaalve", "vallve", "valvve"]}
    assert sample_variants("A valve?", 0, 0, 1) == expected


def test_question_without_words_is_unchanged():
    assert add_query_noise("??", random.Random(0), NoiseRates(1, 1, 1)) == "??"


def test_calibration_set_has_expected_fractions_and_disjoint_contexts():
    examples = [
        Example(str(index), QUESTION, f"1194 {index % 30}", (Span("1194", 0),)[: index // 100])
        for index in range(200)
    ]
    queries = sample_queries(examples, 100)
    assert len(queries) == 100
    assert sum(not query.example.references for query in queries) == 50
    assert {query.example.question for query in queries if not query.is_informal} == {QUESTION}
    assert 40 <= sum(query.example.question != QUESTION for query in queries) <= 50
    validation = {query.example.context for query in queries if query.is_validation}
    fitting = {query.example.context for query in queries if not query.is_validation}
    assert validation and fitting and validation.isdisjoint(fitting)
