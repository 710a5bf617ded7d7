import csv
import json
import multiprocessing
import pickle
import subprocess
import sys

import pytest

import qa_models
from launch.main import main
from qa_models import Answer
from qa_models.extraction import adapting, fields
from qa_models.extraction.slots import keep_sure
from qa_models.inference.graph import without_tracing
from qa_models.tables import read_table

FIELDS = {"year": "When was it built?", "builder": "Who built it?"}
TEXTS = ["The bridge was built in 1932 by Ada Lind.", None, "Cats like fish."]
FOUND = [("1932", "Ada Lind"), (None, None), (None, None)]


def found(rows):
    return [(row["year"] or None, row["builder"] or None) for row in rows]


@pytest.fixture(autouse=True)
def shared_reader(compact, monkeypatch):
    load = qa_models.load
    monkeypatch.setattr(
        qa_models, "load", lambda name: compact if name == "compact" else load(name)
    )


@pytest.fixture
def table(tmp_path):
    rows = [json.dumps({"id": number, "body": text}) for number, text in enumerate(TEXTS * 2)]
    (tmp_path / "in.jsonl").write_text("\n".join(rows))
    return tmp_path / "in.jsonl"


def test_a_field_that_the_text_lacks_stays_empty():
    rows = qa_models.extract(iter(TEXTS), FIELDS)
    assert found(rows) == FOUND
    assert list(rows[0]) == ["year", "year_score", "builder", "builder_score"]
    assert rows[0]["year_score"] > 0.5 and rows[2]["year_score"] < 0.3


def test_asking_all_is_asking_each(compact, monkeypatch):
    monkeypatch.setattr("qa_models.reader._CALL_CHARACTERS", 500)
    texts = [TEXTS[0], "", "Year: 1900\nBuilder: Bo Ek", TEXTS[0] * 20, TEXTS[2]]
    together = compact.answer_all(FIELDS.values(), texts, 2)
    for column, question in enumerate(FIELDS.values()):
        for row, alone in zip(
            together, compact.answer_batch([question] * 5, texts, 2), strict=True
        ):
            assert [a.text for a in row[column]] == [a.text for a in alone]
            assert [a.score for a in row[column]] == pytest.approx(
                [a.score for a in alone], abs=1e-4
            )


def test_the_verb_writes_a_row_for_each_row(table, tmp_path, capsys):
    flags = [f"--field={name}={question}" for name, question in FIELDS.items()]
    output = tmp_path / "out.csv"
    assert main(["extract", f"--input={table}", "--column=body", *flags, f"--output={output}"]) == 0
    rows = list(csv.DictReader(output.read_text().splitlines()))
    assert found(rows) == FOUND * 2 and [row["id"] for row in rows] == list("012345")
    assert list(rows[0]) == ["id", "year", "year_score", "builder", "builder_score"]
    assert "Found year in 2, builder in 2" in capsys.readouterr().err
    assert sorted(path.name for path in tmp_path.iterdir()) == ["in.jsonl", "out.csv"]


def test_a_folder_gives_a_row_for_each_document(tmp_path, caplog):
    (tmp_path / "in").mkdir()
    (tmp_path / "in" / "a.md").write_text(f"# Bridge\n\n{TEXTS[0]}")
    (tmp_path / "in" / "b.pdf").write_text("damaged")
    qa_models.extract_file(tmp_path / "in", FIELDS, tmp_path / "out.parquet")
    rows = [row for _, row in read_table(tmp_path / "out.parquet", "file")]
    assert found(rows) == FOUND[:2] and rows[1]["file"].endswith("b.pdf")
    assert "b.pdf" in caplog.text


def test_a_stopped_job_resumes_and_another_is_refused(table, tmp_path, compact, monkeypatch):
    monkeypatch.setattr(fields, "_CHUNK_QUESTIONS", 4)
    answer_all, asked, output = compact.answer_all, [], tmp_path / "out.jsonl"

    def stop_once(questions, texts):
        asked.append(texts)
        if len(asked) == 3:
            raise KeyboardInterrupt
        return answer_all(questions, texts)

    monkeypatch.setattr(compact, "answer_all", stop_once)
    with pytest.raises(KeyboardInterrupt):
        qa_models.extract_file(table, FIELDS, output, "body")
    with open(f"{output}.partial/fields.jsonl", "a") as spool:
        spool.write('[{"year": "cut sh')
    with pytest.raises(ValueError, match="unfinished job whose list of fields"):
        qa_models.extract_file(table, {"year": "When?"}, output, "body")
    assert not output.exists()
    qa_models.extract_file(table, FIELDS, output, "body")
    assert len(asked) == 4
    assert found(map(json.loads, output.read_text().splitlines())) == FOUND * 2


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"column": None}, "name its column"),
        ({"column": "text"}, r"no column 'text'. It has \['id', 'body'\]"),
        ({"fields": {"id": "Which?"}}, "has a column 'id' already"),
        ({"fields": {"a": "Who?", "a_score": "What?"}}, "name of 'a''s score"),
        ({"fields": {"a": " "}}, "needs a name and a question"),
        ({"output": "out.txt"}, "named as .csv"),
        ({"output": "in.jsonl"}, "also the input"),
        ({"keep": "run"}, "only after adapting"),
        ({"model": "nowhere"}, "no model 'nowhere'"),
    ],
)
def test_a_mistake_is_named_and_leaves_nothing(change, message, table, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    arguments = {"fields": FIELDS, "output": "out.csv", "column": "body"} | change
    with pytest.raises((ValueError, OSError), match=message):
        qa_models.extract_file(table, **arguments)
    assert list(tmp_path.iterdir()) == [table]


class Teacher(qa_models.Reader):
    """Takes a text's last word for its answer, which `compact` would not."""

    def __init__(self):
        pass

    def answer_all(self, questions, texts):
        spans = [(text.split()[-1], text.rindex(" ") + 1, len(text)) for text in texts]
        return [[[Answer(*span, 0.9)]] for span in spans]


def test_adapting_learns_from_the_teacher_and_is_kept(tmp_path, monkeypatch, capsys):
    monkeypatch.setattr(adapting, "as_reader", lambda _: Teacher())
    rows = [f"built {1800 + n} ref K{n * 37}" for n in range(150)]
    (tmp_path / "in.csv").write_text("\n".join(["body", *rows]))
    paths = tmp_path / "in.csv", {"year": FIELDS["year"]}, tmp_path / "out.csv"
    qa_models.extract_file(*paths, "body", adapt=True, keep=tmp_path / "run")
    assert "Using the adapted reader." in capsys.readouterr().err
    years = [row["year"] for _, row in read_table(tmp_path / "out.csv", "year")]
    assert years == [row.split()[-1] for row in rows]
    assert (tmp_path / "run" / "config.json").exists()


def test_the_teacher_is_used_where_adapting_cannot_help(compact, monkeypatch):
    teacher, texts = Teacher(), [f"built {1800 + n} ref K{n}" for n in range(30)]
    monkeypatch.setattr(qa_models, "train", lambda *_, **__: compact)
    for given, agreement in ((texts, {"year": 0}), (texts[:5], {})):
        result = qa_models.adapt(given, {"year": FIELDS["year"]}, teacher)
        assert result == (teacher, False, pytest.approx(agreement, abs=40))


@pytest.mark.parametrize(
    ("frame", "sure", "low", "kept"),
    [
        pytest.param("-- {name} <{n}>", 6, 0.1, 80, id="a template's slot"),
        pytest.param("-- {name} <{n}>", 3, 0.1, 3, id="seldom sure"),
        pytest.param("-- {name} <{n}>", 10, 0.01, 10, id="absent from the rest"),
        pytest.param("word{n} {name} said", 6, 0.1, 6, id="no template"),
    ],
)
def test_unsure_guesses_count_only_in_a_slot_that_scores_well_on_average(frame, sure, low, kept):
    texts = [frame.format(name="Ada", n=n) for n in range(80)]
    guesses = [
        [Answer("Ada", text.index("Ada"), text.index("Ada") + 3, 0.6 if n < sure else low)]
        for n, text in enumerate(texts)
    ]
    scores = [answer.score for found in keep_sure(texts, guesses, 0.3) for answer in found]
    assert scores == pytest.approx([0.6] * kept)


def test_a_reader_pickles_without_its_folder(tiny_run, tmp_path):
    from qa_models.storage.run_folder import save_run

    save_run(tiny_run, tmp_path / "run")
    reader = qa_models.load(tmp_path / "run")
    reader.read_words = 500
    (tmp_path / "run").rename(tmp_path / "gone")
    copy = pickle.loads(pickle.dumps(pickle.loads(pickle.dumps(reader))))
    with without_tracing():
        assert copy.answer("Who?", TEXTS[0]) == reader.answer("Who?", TEXTS[0])
    assert copy.read_words == 500


def test_litert_reader_works_in_forked_child(compact):
    assert len(pickle.dumps(compact)) < 1000
    expected = compact.answer("Who?", TEXTS[0])
    with multiprocessing.get_context("fork").Pool(1) as pool:
        assert pool.apply_async(compact.answer, ("Who?", TEXTS[0])).get(timeout=120) == expected


def test_tensorflow_reader_raises_in_forked_child():
    reader = qa_models.load("bidaf")
    with multiprocessing.get_context("fork").Pool(1) as pool:
        result = pool.apply_async(qa_models.extract, (TEXTS, FIELDS, reader))
        with pytest.raises(RuntimeError, match='get_context\\("spawn"\\)'):
            result.get(timeout=20)


def test_the_beam_example_runs_on_two_workers(table, tmp_path, pytestconfig):
    script = pytestconfig.rootpath / "examples" / "extract_with_beam.py"
    local = ["--runner=FnApiRunner", "--direct_num_workers=2"]
    command = [sys.executable, script, table, tmp_path / "out", *local]
    subprocess.run([*command, "--direct_running_mode=multi_processing"], check=True, timeout=240)
    lines = [line for path in tmp_path.glob("out*") for line in path.read_text().splitlines()]
    assert found(sorted(map(json.loads, lines), key=lambda row: row["id"])) == FOUND * 2
