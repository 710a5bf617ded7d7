"""First-stage retrieval: terms, spelling, vectors and duplicates."""

import pytest

from qa_models import Document, Index, InputError
from qa_models.retrieval.candidates import retrieve_candidates
from qa_models.retrieval.query import analyze_query

FILLERS = [f"Meeting room {number} is booked through the front desk." for number in range(60)]


def retrieve(question, documents, result_count=3):
    snapshot = Index.in_memory(documents).get_snapshot()
    query = analyze_query(question, snapshot)
    return retrieve_candidates(snapshot, query, snapshot.get_masks(None), result_count)


def analyze(question, text="Reimbursement of rental cars."):
    return analyze_query(question, Index.in_memory([text]).get_snapshot())


@pytest.mark.parametrize(
    ("question", "text"),
    [
        ("401k", "We match your 401(k) contributions."),
        ("401(k)", "We match your 401k contributions."),
        ("w2", "Payroll sends the W-2 in January."),
        ("wifi", "The Wi-Fi password changes weekly."),
        ("reimbursement", "Ask for reim\xadburse\xadment."),
        ("reimbursement", "Ask for reimburse-\nment."),
        ("reimbursment", "Ask for reimbursement."),
        ("résumé", "Send your re\u0301sume\u0301."),
        ("Mu\u0308ller", "Ask Müller."),
        ("certificate", "Bring the certiﬁcate."),
        ("多久除垢", "水壶每三个月除垢一次。"),
        ("保証期間", "この製品の保証期間は二年です。"),
        ('pumps" OR (words:* \ud83d', "Rinse the pump."),
    ],
)
def test_keywords_match_other_surface_forms(question, text):
    best = retrieve(question, [*FILLERS, text])[0]
    assert best.passage.text == text and best.features["bm25"] > 0


def test_vectors_find_a_passage_that_shares_no_term():
    topics = "invoice printer parking badge laptop coffee holiday pension server backup".split()  # noqa: SIM905
    fillers = [f"The {first} and {second}." for first in topics for second in topics]
    best = retrieve("physician illness", [*fillers, "See a doctor when you are sick."])[0]
    assert "doctor" in best.passage.text and best.features["bm25"] == 0


@pytest.mark.parametrize(
    ("question", "expected"),
    [
        ("reimbusrement", "reimbursement"),
        ("dental cars", "dental cars"),
        ("see rentl.txt or a@rentl", "see rentl.txt or a@rentl"),
        ("xylophonist", "xylophonist"),
    ],
)
def test_only_unknown_words_are_corrected(question, expected):
    assert analyze(question).text == expected


@pytest.mark.parametrize("copy_count", [16, 300])
@pytest.mark.parametrize("suffix", ["", " Ref {}."])
def test_boilerplate_copies_do_not_displace_the_answer(copy_count, suffix):
    boilerplate = (
        "For questions about the sick leave allowance or any other leave, please contact HR."
    )
    copies = [Document(f"{n}.txt", boilerplate + suffix.format(n)) for n in range(copy_count)]
    answer = Document("a.txt", "Staff who are sick have ten paid days off in each calendar year.")
    candidates = retrieve("sick leave allowance", [*copies, answer])
    assert "a.txt" in [candidate.record.path for candidate in candidates[:3]]


def test_the_requested_one_of_many_similar_documents_is_first():
    template = (
        "Invoice {} from Acme for consulting services is payable within thirty days of receipt."
    )
    invoices = [template.format(1000 + number) for number in range(100)]
    assert retrieve("invoice 1042", invoices)[0].document == 42


def test_a_query_without_terms_still_has_candidates():
    assert len(retrieve("???", ["One.", "Two."])) == 2


def test_no_result_count_returns_every_passage():
    assert len(retrieve("room 7", [*FILLERS, "Unrelated."], result_count=None)) == len(FILLERS) + 1


@pytest.mark.parametrize(
    ("question", "expected"),
    [
        ("can i take the car home", False),
        ("I am new. Do I get a laptop?", False),
        ("how do I reset my password", False),
        ("How to descale", False),
        ("Can you tell me the warranty period?", True),
        ("How long is the warranty?", True),
        ("canteen hours", True),
    ],
)
def test_yes_no_and_how_to_questions_expect_no_span(question, expected):
    assert analyze(question).expects_span is expected


@pytest.mark.parametrize(
    ("question", "unit"), [("a " * 2001, "words"), ("水" * 50_000, "characters")]
)
def test_an_oversized_question_is_rejected(question, unit):
    with pytest.raises(InputError, match=unit):
        analyze(question)
