"""Every file format, as people really save it, gives the same examples."""

import csv
import datetime
import gzip
import io
import json
import pathlib
import zipfile

import openpyxl
import pytest

from tfrecords import Span, read_examples

FILES = pathlib.Path(__file__).parent.parent / "cases" / "files"
EXPECTED = json.loads((FILES / "expected.json").read_bytes())
TABLES = ["excel.xlsx", "excel_cp1252.csv", "excel_semicolon.csv", "flat.csv"]
OTHERS = [
    "haystack.json",
    "hf_datasets.csv",
    "hf_datasets.jsonl",
    "hf_datasets.parquet",
    "hf_datasets_lines.json",
    "label_studio.json",
    "mrqa.jsonl",
    "mrqa.jsonl.gz",
    "squad.json",
    "squad_bom.json",
    "squad_shifted.json",
    "squad_v2.json",
]
HEADER = ["question", "context", "answer"]
ROWS = [[row["question"], row["context"], row["answers"][0]["text"]] for row in EXPECTED]


def contents(examples):
    return [(e.question, e.context, list(e.answers)) for e in examples if e.answers]


def expected(references=None):
    return [
        (row["question"], row["context"], [Span(**a) for a in row["answers"][:references]])
        for row in EXPECTED
    ]


def table(rows, **dialect):
    text = io.StringIO()
    csv.writer(text, **dialect).writerows(rows)
    return text.getvalue()


def sheet_of(rows):
    sheet = openpyxl.Workbook().active
    for row in rows:
        sheet.append(row)
    return sheet


@pytest.fixture
def read(tmp_path):
    """Reads text, bytes, JSON or a workbook from a file whose name gives nothing away."""

    def read(content):
        path = tmp_path / "file"
        if isinstance(content, openpyxl.Workbook):
            content.save(path)
        elif isinstance(content, list | dict):
            path.write_text(json.dumps(content))
        else:
            path.write_bytes(content.encode() if isinstance(content, str) else content)
        return read_examples(path)

    return read


@pytest.mark.parametrize("name", TABLES + OTHERS)
def test_each_sample_gives_the_expected_examples(name, read):
    wanted = expected(1 if name in TABLES else None)
    assert contents(read_examples(FILES / name)) == wanted
    if not name.endswith(".gz"):
        assert contents(read(gzip.compress((FILES / name).read_bytes()))) == wanted


def test_ids_and_titles_are_kept():
    assert [e.id for e in read_examples(FILES / "haystack.json")] == list(map(str, range(501, 507)))
    assert read_examples(FILES / "mrqa.jsonl")[0].id == "ff33f1b12213e021c2c4a888141953ba"
    first = read_examples(FILES / "hf_datasets.parquet")[0]
    assert (first.id, first.title) == ("q1", "Returns")


def test_a_plausible_answer_is_not_a_reference():
    example = read_examples(FILES / "squad_v2.json")[2]
    assert (example.id, example.references, example.labelled) == ("q7", (), True)


@pytest.mark.parametrize(
    "content",
    [
        table([HEADER, *ROWS], delimiter="\t").encode("utf-16"),
        table([HEADER, *ROWS], delimiter="|", lineterminator="\r", quoting=csv.QUOTE_ALL),
        "sep=;\n" + table([HEADER, *ROWS], delimiter=";"),
        table([["[Draft] batch 1"], [], HEADER, *ROWS[:2], ["", " "], HEADER, *ROWS[2:]]),
        table([[" Answer", "Text", "Passage ", "QUESTION"]] + [[a, 1, c, q] for q, c, a in ROWS]),
        table([HEADER] + [[f" {q} ", c, f" {a} "] for q, c, a in ROWS]),
        "question, context, answer\n"
        + "".join(", ".join('"' + v.replace('"', '""') + '"' for v in r) + "\n" for r in ROWS),
    ],
    ids=["utf16", "pipes", "sep line", "title", "columns", "padded", "spaced"],
)
def test_tables_as_people_save_them(content, read):
    assert contents(read(content)) == expected(1)


def test_json_as_people_save_it(read):
    lines = (FILES / "hf_datasets.jsonl").read_text().splitlines()
    rows = [json.loads(line) for line in lines]
    assert contents(read("\r\n \r\n".join(lines).encode("utf-16"))) == expected()
    assert contents(read("\n" + json.dumps(rows, indent=2))) == expected()
    assert contents(read({"data": rows})) == expected()
    assert contents(read(json.loads((FILES / "squad.json").read_bytes())["data"])) == expected()


def test_a_long_cell_is_read_whole(read):
    context = "word " * 40_000 + "end"
    assert read(table([HEADER, ["Last?", context, "end"]]))[0].answers == (Span("end", 200_000),)


def test_cells_hold_lists_or_literal_brackets(read):
    context = "See [1] or page 7."
    cells = ["[1]", '["page 7", "7"]', '[{"start": 11, "text": "page"}]', "[]"]
    examples = read(table([HEADER] + [[f"{cell}?", context, cell] for cell in cells]))
    assert [e.references for e in examples] == [("[1]",), ("page 7", "7"), ("page",), ()]
    assert all(e.labelled for e in examples)


def test_code_in_a_cell_stays_text(read, tmp_path):
    code = f"[open({str(tmp_path / 'made')!r}, 'w')]"
    assert read(table([HEADER, ["What?", "Nothing.", code]]))[0].unlocated == (code,)
    assert not (tmp_path / "made").exists()


def test_several_answer_columns(read):
    [example] = read("question,context,answer 1,answer 2,answer 3\nWho?,The old mill.,mill,old,\n")
    assert example.answers == (Span("mill", 8), Span("old", 4))


def test_squad_flattened_into_a_table(read):
    [example] = read(",context,question,answer_start,text\n0,red or red,Which?,7.0,red\n")
    assert example.answers == (Span("red", 7),)


def test_a_workbook_is_read_as_it_is_shown(read):
    context = "Pay $1,250.50 or 15% of 4.50 € to box 007 by 2026-04-14, -$5.00, 13%, 1/2 or 2.50."
    numbers = [
        (1250.5, '"$"#,##0.00_);[Red]\\("$"#,##0.00\\)'),
        (0.15, "0%"),
        (4.5, "0.00\\ [$€-407]"),
        (7, "000"),
        (datetime.datetime(2026, 4, 14), "yyyy-mm-dd"),
        (-5, '"$"#,##0.00'),
        (0.125, "0%"),
        (0.5, "# ?/?"),
        (2.5, "General"),
    ]
    sheet = sheet_of([HEADER] + [[f"{value}?", context, value] for value, _ in numbers])
    for row, (_, number_format) in enumerate(numbers, 2):
        sheet.cell(row, 3).number_format = number_format
    sheet.merge_cells("B2:B10")
    sheet["XFD5000"].number_format = "0%"
    texts = [example.answers[0].text for example in read(sheet.parent)]
    assert texts == [
        "$1,250.50",
        "15%",
        "4.50 €",
        "007",
        "2026-04-14",
        "-$5.00",
        "13%",
        "1/2",
        "2.50",
    ]


def test_every_visible_sheet_with_a_header_is_read(read, caplog):
    book = sheet_of([["Notes"]]).parent
    for name, rows in {"a": ROWS[:3], "b": ROWS[3:], "old": ROWS}.items():
        sheet = book.create_sheet(name)
        for row in [HEADER, *rows]:
            sheet.append(row)
    book["old"].sheet_state = "hidden"
    assert contents(read(book)) == expected(1)
    assert "'old': skipped, because it is hidden" in caplog.text


def test_label_studio_tells_skipped_from_unanswerable(read):
    data = {"text": "It is red.", "question": "Colour?"}
    marked = {"result": [{"value": {"start": 6, "end": 9}}]}
    tasks = [
        {"data": data, "annotations": [], "predictions": [marked]},
        {"data": data, "annotations": [{"result": [], "was_cancelled": True}]},
        {"data": data, "annotations": [{"result": []}]},
        {"data": data, "annotations": [{"result": []}, marked]},
    ]
    found = [(e.labelled, e.references) for e in read(tasks)]
    assert found == [(False, ()), (False, ()), (True, ()), (True, ("red",))]


def test_mrqa_aliases_count_as_right(read, caplog):
    detected = [{"text": "paris", "char_spans": [[3, 7]]}]
    qa = {"qid": "a", "question": "Where?", "answers": ["Lutetia"], "detected_answers": detected}
    [example] = read({"context": "In Paris.", "qas": [qa]})
    assert (example.answers, example.unlocated) == ((Span("Paris", 3),), ("Lutetia",))
    assert not caplog.records


EXPORTS = json.loads((FILES.parent / "exports" / "expected.json").read_bytes())


@pytest.mark.parametrize("name", EXPORTS)
def test_each_tools_export_gives_its_labels(name):
    examples = read_examples(FILES.parent / "exports" / name)
    assert [(e.question, e.context, list(e.answers), e.labelled) for e in examples] == [
        (row["question"], row["context"], [Span(**a) for a in row["answers"]], True)
        for row in EXPORTS[name]["examples"]
    ]


TEXT = "ab <b> 2.50 ab, or ab"
ASKED = {"question": "Q?", "text": TEXT}
MARKED = {"result": [{"value": {"start": 12, "end": 14}}]}
COLUMNS = ["question", "context", "answers.text", "answers.answer_start"]


@pytest.mark.parametrize(
    ("content", "starts"),
    [
        ([ASKED | {"answer": "‹b›", "answer_start": 3}], {"<b>": 3}),
        ([ASKED | {"label": [[12, 14, "Answer"]]}], {"ab": 12}),
        ([ASKED | {"entities": [{"start_offset": 12, "end_offset": 14}]}], {"ab": 12}),
        ([{"data": ASKED, "completions": [MARKED]}], {"ab": 12}),
        ([ASKED | {"answer": "ab b> 2.50", "answer_start": 0}], {"ab <b> 2.50": 0}),
        ([{"question": "Q?", "text": "if x<y", "answer": "xy"}], {"x<y": 3}),
        ([{"paragraphs": {"context": TEXT, "qas": [ASKED | {"answers": ["or"]}]}}], {"or": 16}),
        (json.dumps(ASKED)[:-1] + ', "answer": 2.50}', {"2.50": 7}),
        (table([COLUMNS, ["Q?", TEXT, "['ab' 'or']", "[12 16]"]]), {"ab": 12, "or": 16}),
    ],
)
def test_labels_as_tools_write_them(content, starts, read):
    [example] = read(content)
    assert example.answers == tuple(Span(*pair) for pair in starts.items())


@pytest.mark.parametrize(
    ("length", "start", "other", "margin"),
    [
        pytest.param(2000, 900, 800, 300, id="middle of the document"),
        pytest.param(2000, 20, 170, 300, id="near its start"),
        pytest.param(2000, 1990, 1850, 300, id="near its end"),
        pytest.param(2000, 400, 500, 300, id="the offset also fits the cut-out"),
        pytest.param(2000, 1500, 300, 2000, id="whole document"),
        pytest.param(500, 400, 300, 2000, id="short whole document"),
    ],
)
def test_a_haystack_table_gives_the_marked_occurrence(length, start, other, margin, read):
    document = "." * length
    for place in (start, other):
        document = f"{document[: place - 1]} oak{document[place + 3 :]}"
    cut = max(0, start - margin)
    header = ["document_id", "question_id", "text", "answer_start", "question", "context"]
    row = [1, 1, "oak", start, "Which tree?", document[cut : start + 3 + margin]]
    [example] = read(table([header, row]))
    assert example.answers == (Span("oak", start - cut),)


@pytest.mark.parametrize("start", [20, 1500])
def test_a_drifted_offset_beside_a_document_id_stays_near(start, read):
    context = ("." * start + "oak").ljust(1800, ".")
    context = f"{context[:900]}oak{context[903:]}"
    row = {"question": "Q?", "context": context, "answer": "oak", "answer_start": start - 2}
    [example] = read([row | {"document_id": 1}])
    assert example.answers == (Span("oak", start),)


def test_a_tsv_may_be_quoted_or_not(read):
    contexts = ['"Stop," he said', '"An open quote', 'ends here"', "Plain"]
    raw = "question\tcontext\n" + "".join(f"Q?\t{context}\n" for context in contexts)
    assert [example.context for example in read(raw)] == contexts
    contexts.append('Two\n"lines"')
    quoted = table([HEADER[:2], *(["Q?", context] for context in contexts)], delimiter="\t")
    assert [example.context for example in read(quoted)] == contexts


def test_another_kind_of_bucket_is_refused():
    with pytest.raises(ValueError, match="only local files and gs://"):
        read_examples("s3://bucket/a.csv")


def other_zip():
    data = io.BytesIO()
    with zipfile.ZipFile(data, "w") as archive:
        archive.writestr("a.txt", "a")
    return data.getvalue()


ROW = '{"question": "Q?", "context": "a b"'
MISTAKES = {
    "is empty": "",
    "holds no questions": "question,context\n",
    "starts with 'question,answer'.*\"context\" column": "question,answer\nQ?,a\n",
    "code fence": "```json\n{}\n```",
    "row 3: 4 cells under 3": "question,context,answer\nQ?,a,a\nQ?,a, b,a\n",
    "row 2: a cell that starts with a quote": 'question,context\nQ?,"a\nQ?,b\n',
    "more than one column is named 'context'": "question,context,Context\nQ?,a,b\n",
    "line 3, column 36: malformed JSON": f"{ROW}}}\n\n{ROW}\n",
    "line 3, column 11: malformed JSON": '\n{\n"data": [],\n}',
    "only the address of its text": [{"data": {"text": "s3://a/b.txt", "question": "Q?"}}],
    "lists or objects are nested": ROW + ', "answers": ' + "[" * 700 + "]" * 700 + "}",
    "saved as UTF-8": '{"question": "é"}'.encode("cp1252"),
    "nested too deeply": "[" * 100_000,
    'line 2: expected "question" and "context"': f'{ROW}}}\n{{"question": "Q?"}}',
    'item 1: expected a list of objects under "paragraphs"': {"data": [{"paragraphs": 3}]},
    "the context must be text": {"question": "Q?", "context": ["a", "b"]},
    "2 answers but 1 offsets": ROW + ', "answers": {"text": ["a", "b"], "answer_start": [0]}}',
    "is_impossible must be": ROW + ', "is_impossible": "maybe"}',
    "gzip data is cut short": (FILES / "mrqa.jsonl.gz").read_bytes()[:-20],
    "Parquet data is cut short": (FILES / "hf_datasets.parquet").read_bytes()[:-20],
    "zip file but not": (FILES / "excel.xlsx").read_bytes()[:-200],
    "not a readable .xlsx": other_zip(),
    "save it as .xlsx": b"\xd0\xcf\x11\xe0\xa1\xb1",
    "cell C2: Excel stored the answer as the date": sheet_of(
        [HEADER, ["When?", "On 14 April.", datetime.date(2026, 4, 14)]]
    ).parent,
}


@pytest.mark.parametrize("message", MISTAKES)
def test_a_mistake_gives_one_line_with_the_file_and_the_cause(message, read, tmp_path):
    with pytest.raises(ValueError, match=message) as caught:
        read(MISTAKES[message])
    assert str(tmp_path) in str(caught.value)
    assert "\n" not in str(caught.value)


@pytest.mark.parametrize("name", ["squad.json", "mrqa.jsonl.gz", "hf_datasets.parquet", *TABLES])
def test_files_are_read_through_the_backend_of_remote_paths(name, monkeypatch):
    from etils.epath import backend, gpath

    wanted = read_examples(FILES / name)
    monkeypatch.setitem(gpath._PREFIX_TO_BACKEND, None, backend.tf_backend)
    assert read_examples(FILES / name) == wanted


@pytest.mark.parametrize("name", ["rows.csv", "rows.jsonl", "rows.xlsx"])
def test_named_columns_come_before_those_that_look_right(name, tmp_path):
    row = {"Frage": "Wann?", "question": "-", "Der Absatz": "Am Montag.", "answer": "Am"}
    row |= {"Antwort": "Montag"}
    path = tmp_path / name
    if name.endswith("xlsx"):
        book = openpyxl.Workbook()
        book.active.append(list(row))
        book.active.append(list(row.values()))
        book.save(path)
    else:
        table = f"{','.join(row)}\n{','.join(row.values())}\n"
        path.write_text(table if name.endswith("csv") else json.dumps(row))
    columns = {"question": "Frage", "context": "der_absatz", "answer": "Antwort"}
    [example] = read_examples(path, columns)
    assert (example.question, example.answers) == ("Wann?", (Span("Montag", 3),))
    with pytest.raises(ValueError, match='"Frage", "der_absatz" and "Antworten"'):
        read_examples(path, columns | {"answer": "Antworten"})
    with pytest.raises(ValueError, match="Unknown field 'frage'"):
        read_examples(path, {"frage": "question"})
