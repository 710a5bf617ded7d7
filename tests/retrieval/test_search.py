"""`Reader.search_passages` and `Reader.search`, with the bundled models."""

import dataclasses
import io
import json
import pathlib
import pickle

import pytest

import qa_models
from qa_models import Answer, Document, Index, InputError
from qa_models.documents.reading import parse_document
from qa_models.inference.answer import SURE
from qa_models.retrieval import reranking
from qa_models.retrieval.ranking import rank_passages

ROOT = pathlib.Path(__file__).parents[2]
CASES = ROOT / "tests" / "cases" / "documents"
EXPECTED = json.loads((CASES / "expected.json").read_bytes())
CAR_POLICY = """# Company cars

## Use

You must not use the company car for:

- private trips
- driving lessons
- deliveries for another business

## Fuel

To claim fuel, run this command:

```
expenses submit --type=fuel
```
"""


def parse_markdown(text, name="policy.md"):
    return parse_document(io.BytesIO(text.encode()), name)


@pytest.fixture(scope="module")
def documents():
    return [*qa_models.read_documents(ROOT / "examples" / "desk"), parse_markdown(CAR_POLICY)]


@pytest.fixture(scope="module")
def index(documents):
    return Index.in_memory(documents)


@pytest.mark.parametrize(
    "question", ["How often do I descale the kettle?", "how often descalle ketle"]
)
def test_a_likely_span_is_highlighted_in_its_passage(compact, index, documents, question):
    results = compact.search_passages(question, index)
    best = results[0]
    assert best.section == "Brisa kettle > Care" and best.file == index.files[best.document]
    assert best.text == documents[best.document].text[best.start : best.end]
    assert best.text[slice(*best.highlight)] == best.answer.text == "every three months"
    assert documents[best.document].text[best.answer.start : best.answer.end] == best.answer.text
    relevances = [result.relevance for result in results]
    assert relevances == sorted(relevances, reverse=True) and 0.5 < relevances[0] <= 1
    assert compact.search(question, index) == [best.answer]


def test_a_question_that_the_topic_does_not_answer_gets_no_span(compact, index):
    question = "How much does the kettle weigh?"
    assert not any(result.answer for result in compact.search_passages(question, index))
    assert compact.search(question, index, min_score=SURE) == []


def test_an_unrelated_question_finds_nothing(compact, index):
    question = "Who is the president of France?"
    assert compact.search_passages(question, index) == []
    assert len(compact.search_passages(question, index, min_relevance=0)) == 3
    assert compact.search(question, index, abstain=True) == []


@pytest.mark.parametrize(
    ("question", "expected"),
    [
        ("can i put the kettle in the dishwasher", "never put it in a dishwasher"),
        ("how do I claim fuel", "this command:\n\nexpenses submit --type=fuel"),
        ("What can I use the company car for?", "must not use the company car for:\n\n- private"),
    ],
)
def test_a_passage_answers_where_a_span_would_mislead(compact, index, question, expected):
    best = compact.search_passages(question, index)[0]
    assert expected in best.text and best.answer is None and best.highlight is None


def test_a_prohibited_item_is_an_answer_only_to_a_question_about_prohibitions(index):
    def get_score(question):
        def read_spans(_, texts):
            starts = [text.find("private trips") for text in texts]
            return [[Answer("private trips", s, s + 13, 0.99)] if s >= 0 else [] for s in starts]

        options = dict(passage_count=3, span_count=1, max_answer_words=30, span_reader=read_spans)
        return rank_passages(question, index, **options).get_answers(1)[0].score

    assert get_score("What can I use the company car for?") < SURE
    assert get_score("What must I not use the company car for?") > SURE


def test_a_chinese_question_gets_its_passage_without_an_english_readers_span(compact):
    texts = [
        "水壶每三个月需要除垢一次。",
        "保修期为购买之日起两年。",
        "员工每年有二十五天带薪假期。",
    ]
    best = compact.search_passages("保修期有多长", texts)[0]
    assert best.text == texts[1] and best.answer is None


def test_a_question_after_a_long_scenario_finds_its_passage(compact, index):
    scenario = (
        "My daughter started school in September and my partner works nights at the hospital, so "
        "last week I stayed home with flu, and I will probably be ill for more than seven days. "
    )
    results = compact.search_passages(f"{scenario}Do I need a note from my doctor?", index)
    assert results[0].section == "Leave policy > Sickness"


def test_include_limits_the_files_and_keeps_their_numbers(compact, documents):
    index = Index.in_memory(documents[:2])
    results = compact.search_passages("kettle", index, include="leave.md", min_relevance=0)
    assert {index.files[result.document] for result in results} == {documents[1].path}
    assert {result.file for result in results} == {documents[1].path}


def test_a_directory_name_in_the_query_selects_between_similar_documents(compact):
    documents = [
        parse_markdown(
            f"# Leave\n\nStaff get {days} days of holiday a year.", f"hr/{name}/leave.md"
        )
        for name, days in (("acme", 20), ("globex", 30), ("initech", 25))
    ]
    best = compact.search_passages("how many days of holiday at globex", documents)[0]
    assert best.file == "hr/globex/leave.md"


def test_another_reader_supplies_the_spans(tiny_reader, index):
    question = "How often do I descale the kettle?"
    ranking = tiny_reader.rank_passages(question, index)
    for ranked in ranking.passages:
        [expected] = tiny_reader.answer(question, ranked.candidate.passage.text)
        assert [span.text for span in ranked.spans] == [expected.text]
    assert ranking.get_passages(1)[0].section == "Brisa kettle > Care"


def test_an_unpickled_reader_gives_the_same_results(compact, index):
    expected = compact.search_passages("warranty length", index)
    assert pickle.loads(pickle.dumps(compact)).search_passages("warranty length", index) == expected


def test_read_words_of_none_reads_every_passage(compact, index, monkeypatch):
    monkeypatch.setattr(reranking, "MAX_CHARACTERS", 1)
    assert len(compact.rank_passages("kettle", index).passages) == 3
    monkeypatch.setattr(compact, "read_words", None)
    assert len(compact.rank_passages("kettle", index).passages) == 7


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"top_k": 0}, "top_k"),
        ({"top_k": 51}, "top_k"),
        ({"top_k": "3"}, "top_k"),
        ({"min_relevance": 2}, "min_relevance"),
        ({"min_score": float("nan")}, "min_score"),
        ({"include": []}, "include"),
        ({"include": "finance/**"}, "include"),
    ],
)
def test_an_invalid_option_is_rejected_by_name(compact, index, options, message):
    with pytest.raises((InputError, TypeError), match=message):
        compact.search_passages("kettle", index, **options)


def test_a_row_of_a_long_table_is_found_with_its_header(compact):
    rows = "".join(f"| Model K{n} | ${n + 500} | {n + 7} kg |\n" for n in range(300))
    document = parse_markdown(f"# Pumps\n## Range\n| Name | Price | Weight |\n|-|-|-|\n{rows}")
    question = "What is the weight of Model K250?"
    [answer] = compact.search(question, [document])
    assert (answer.text, answer.passage) == ("257 kg", "Model K250 | $750 | 257 kg")
    assert (answer.file, answer.page, answer.section) == (document.path, None, "Pumps > Range")
    assert document.text[answer.start : answer.end] == answer.text
    best = compact.search_passages(question, [document])[0]
    assert best.text.startswith("Name | Price | Weight\n") and "Model K250 " in best.text


@pytest.mark.parametrize("name", EXPECTED)
def test_document_case(name, compact):
    [document], case = qa_models.read_documents(CASES / name), EXPECTED[name]
    assert all(text in document.text for text in case.get("holds_all_of", ()))
    assert any(text in document.text for text in case.get("holds_one_of", [""]))
    assert not any(text in document.text for text in case.get("holds_none_of", ()))
    if "question" in case:
        [answer] = compact.search(case["question"], [document])
        assert case["text"] in answer.text and answer.text in case["within"]


def test_a_stored_index_cites_the_page(compact, tmp_path):
    index = Index.build(CASES, tmp_path / "index")
    question = "How often is the shaft oiled?"
    [answer] = compact.search(question, index)
    assert (answer.text, answer.page, answer.passage) == ("yearly", 3, "Oil the shaft yearly.")
    assert answer.file == index.files[answer.document] == str(CASES / "page_footer.pdf")
    [in_memory] = compact.search(question, qa_models.read_documents(CASES))
    assert dataclasses.asdict(in_memory) == pytest.approx(dataclasses.asdict(answer))


def test_equal_answers_in_several_documents_are_returned_once(compact):
    documents = [Document(f"{n}.txt", f"Note {n}. The warranty lasts two years.") for n in range(9)]
    best, *others = compact.search("How long does the warranty last?", documents, top_k=3)
    assert best.text == "two years" and best.score > 0.5
    assert "two years" not in [answer.text for answer in others]


def test_strings_too_large_to_split_are_indexed(compact, monkeypatch):
    texts = ["Rinse it. " * 400, "", "Intro.\n\nThe warranty lasts two years.\n\nEnd."]
    question = "How long does the warranty last?"
    [unindexed] = compact.search(question, texts)
    monkeypatch.setattr("qa_models.reader._SPLIT_CHARACTERS", 100)
    assert isinstance(compact.prepare(texts), Index)
    for answer in (unindexed, *compact.search(question, texts)):
        assert (answer.document, answer.start, answer.file) == (2, 27, None)
        assert answer.passage == "The warranty lasts two years."


@pytest.mark.parametrize("documents", [[], [Document("a", " ")]])
def test_documents_without_text_give_no_results(compact, documents):
    assert compact.search("Who?", documents) == compact.search_passages("Who?", documents) == []
