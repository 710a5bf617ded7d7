import random

import pytest

from recipes.data import archive, constructed, near_misses, variations
from recipes.data.phrases import Phrases
from recipes.data.wordnet import Thesaurus

PAIRS = [
    *(("Who led it?", name) for name in ("Ada Lund", "Li Wei", "Omar Reed")),
    *(("Where is it?", name) for name in ("Oslo", "Lima", "Port Said")),
    *(("Which one?", name) for name in ("Tern", "Kestrel", "Heron")),
    *(("What is it?", thing) for thing in ("tape", "wood glue", "nails", "rope")),
    *(("Why?", f"to {action}") for action in ("save fuel", "keep warm", "mend nets")),
]


@pytest.fixture
def phrases():
    return Phrases(
        PAIRS,
        ["We use OpenGL, or WebGL with GnuPG."],
        Thesaurus({"large": ["big"]}, {"first": ["last"]}),
        random.Random(0),
    )


@pytest.mark.parametrize("maker", constructed.MAKERS)
def test_a_constructed_text_marks_one_answer_or_none(maker, phrases):
    texts = [maker(phrases)[1] for _ in range(200)]
    marks = {(text.count(constructed.OPEN), text.count(constructed.CLOSE)) for text in texts}
    assert marks == {(0, 0), (1, 1)}


def test_a_near_miss_is_about_something_else(phrases):
    question, sentence = "Who won the first race in 1932?", "Li Wei won the first race in 1932."
    for _ in range(30):
        asked = near_misses.misask(question, sentence, sentence, phrases)
        assert "1932" not in asked or "last" in asked
        twin = near_misses.twin(question, sentence, "Li Wei", phrases)
        assert "race" in twin and "1932" not in twin


def test_a_question_is_put_as_its_reader_would():
    found = {variations.reword("How do you reset your key?", random.Random(n)) for n in range(9)}
    assert found == {"How do you reset your key?", "How do I reset my key?"}


def test_the_archive_holds_no_passage_and_restores_the_labels():
    real = {"question": "When?", "place": [3, 7], "gold": [3, 7]}
    passage = {"source": "squad", "title": "Mill", "text": "In 1932.", "questions": [real]}
    labels = {"answerable": 0.9, "read": [0, 8], "answers": [[3, 7, 0.75], [0, 7, 0.125]]}
    written = {"question": "When not?", "spoilt": True}
    row = passage | {"questions": [real | labels, written | labels]}
    _, stripped = archive.strip(row)
    assert "1932" not in str(stripped) and "When?" not in str(stripped)
    assert archive.restore(passage, stripped) == row
