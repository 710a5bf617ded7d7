import dataclasses
import gzip
import json
import os
import pathlib
import subprocess
import sys

import pytest

import qa_models
from launch import main as launcher
from launch.cli import logs, showing
from launch.cli.reader_flags import tune_for
from qa_models import Answer
from qa_models.evaluation import metrics
from qa_models.inference import limits
from qa_models.retrieval.chunking import attach_passage
from qa_models.retrieval.search_result import SearchResult

ROOT = pathlib.Path(__file__).parents[2]
MANUALS = str(ROOT / "examples" / "manuals.json")
QUESTION = "When was the bridge built?"
CONTEXT = "It is old 🌉. The bridge was built in 1932. It crosses the river."


@pytest.fixture
def run(capsys, tmp_path, monkeypatch):
    """Runs a command line in this process and an empty folder; gives its status, stdout, stderr."""
    monkeypatch.chdir(tmp_path)

    def call(*arguments):
        return launcher.main([str(argument) for argument in arguments]), *capsys.readouterr()

    return call


@pytest.fixture
def loads(monkeypatch, tiny_reader):
    """Makes every model the tiny reader, which is traced once, and lists the calls of `load`."""
    calls = []

    def load(*args, **kwargs):
        calls.append((args, kwargs))
        return tiny_reader

    monkeypatch.setattr(qa_models, "load", load)
    return calls


def python(*arguments):
    environment = {k: v for k, v in os.environ.items() if k != "TF_CPP_MIN_LOG_LEVEL"}
    command = [sys.executable, *map(str, arguments)]
    return subprocess.run(command, capture_output=True, text=True, cwd=ROOT, env=environment)


@pytest.mark.parametrize("verb", launcher.VERBS)
def test_help_lists_the_flags_without_tensorflow(verb, run):
    done = python("-X", "importtime", "-m", f"launch.{verb}", "--help")
    assert done.returncode == 0
    assert "tensorflow" not in done.stderr and "keras" not in done.stderr
    assert run(verb, "--help") == (0, done.stdout, "")
    assert all(f"--{name} " in done.stdout for name in sys.modules[f"launch.{verb}"].FLAGS)


def test_the_manual_has_every_flag():
    manual = (ROOT / "docs" / "command-line.md").read_text()
    for verb in launcher.VERBS:
        launcher.command_for(verb)
        assert [f for f in sys.modules[f"launch.{verb}"].FLAGS if f"`--{f}`" not in manual] == []


def test_no_verb_lists_the_verbs(run):
    status, _, err = run()
    assert status == 2 and all(verb in err for verb in launcher.VERBS)
    assert run("--help") == (0, err, "")


def test_a_real_process_prints_the_answer_and_nothing_else(tiny_folder, tiny_reader):
    flags = [f"--model={tiny_folder}", "--question", QUESTION, "--context", CONTEXT, "--json"]
    done = python("-m", "launch.main", "answer", *flags)
    assert (done.returncode, done.stderr) == (0, "")
    [expected] = tiny_reader.answer(QUESTION, CONTEXT)
    fields = dataclasses.asdict(expected) | {"passage": CONTEXT, "passage_start": 0}
    assert json.loads(done.stdout) == [pytest.approx(fields, abs=1e-5)]


def test_onednn_is_turned_off_only_for_small_float32_readers(
    tiny_folder, tiny_export, tmp_path, monkeypatch
):
    def choice(*models, precision=None, **environment):
        with monkeypatch.context() as patch:
            patch.setattr(os, "environ", environment)
            patch.delitem(sys.modules, "tensorflow")
            tune_for([str(model) for model in models], precision)
        return environment.get("TF_ENABLE_ONEDNN_OPTS")

    assert (
        choice("compact", tiny_folder) == choice(tiny_export) == choice(tiny_export.parent) == "0"
    )
    assert choice("compact", TF_ENABLE_ONEDNN_OPTS="1") == "1"
    assert choice("compact", "distilbert") is choice("compact", precision="mixed_bfloat16") is None
    (tmp_path / "config.json").write_text('{"architecture": "Transformer", "format_version": 1}')
    assert choice(tmp_path) is None


def test_only_notices_are_kept_from_stderr(capfd):
    with pytest.raises(ImportError), logs._without_notices():
        os.write(2, b"I0000 00:00:1.2 3 port.cc:153] oneDNN is on\nlibfoo.so is missing\n")
        raise ImportError
    assert capfd.readouterr().err == "libfoo.so is missing\n"


@pytest.mark.parametrize(
    ("line", "status", "message"),
    [
        ("ask", 2, "Unknown verb 'ask'"),
        ("answer --context=x", 2, "--question is required"),
        ("answer --question=q", 2, "either --context or --file"),
        ("answer --question=q --context=x --file=y", 2, "either --context or --file"),
        ("answer --question=q --index=.", 1, "is not an index"),
        ("index --file=gone --output=index", 1, "gone"),
        ("index --file=broken.json --output=index --encoding=x", 1, "Unknown encoding"),
        ("answer --question=q --context=x --include=*.md", 2, "cannot go with"),
        ("serve --index=a --file=b", 2, "--file cannot go with --index"),
        ("answer --question=q --file=", 2, "--file is empty"),
        ("answer --question=q --file a.txt b.txt", 2, "Unexpected argument 'b.txt'"),
        ("answer --question=q --context=x --topk=2", 2, "top_k"),
        ("answer --question=q --context=x --top_k=0", 2, "top_k"),
        ("answer --question=q --context=x --min_score=2", 2, "min_score"),
        ("answer --question=q --file=gone.txt", 1, "gone.txt"),
        ("answer --question=\u200b --context=x", 1, "blank"),
        ("answer --question=q --context=x --model=nope", 1, "no model 'nope'"),
        ("prepare --input=gone.json --output=records", 1, "gone.json"),
        ("prepare --input=a --input=b --output=records", 2, "--input takes one value"),
        ("evaluate --input=broken.json", 1, "broken.json"),
        ("evaluate --input=unlabelled.csv", 1, "no labelled answer"),
        ("evaluate --input=x --predictions=y --model=z", 2, "--model cannot go with"),
        ("predict --input=unlabelled.csv --output=./unlabelled.csv", 1, "also the input"),
        ("predict --input=unlabelled.csv --output=.", 1, "is a folder"),
        ("predict --input=unlabelled.csv --output=link.json", 1, "a link"),
        ("report --input=x --output=broken.json/report.html", 1, "not a folder"),
        ("export --output=broken.json --model=nope", 1, "not a folder"),
        ("train --train=x --output=run", 2, "either --preset or --init"),
        ("train --train=x --output=run --preset=nope", 1, "nope"),
        ("train --train=x --output=run --preset=compact --set dropuot=0", 1, "dropout"),
        ("train --train=x --output=run --preset=compact --set dropout", 1, "key=value"),
        ("train --train=x --output=run --preset=compact --set a=1 --set a=2", 1, "set twice"),
        ("serve --host=", 2, "--host is empty"),
    ],
)
def test_a_mistake_gets_one_line_and_changes_nothing(line, status, message, run, tmp_path):
    (tmp_path / "broken.json").write_text('{"data": [')
    (tmp_path / "unlabelled.csv").write_text("question,context\nWho?,Ann did.\n")
    (tmp_path / "link.json").symlink_to("broken.json")
    before = {path: path.read_bytes() for path in tmp_path.iterdir()}
    found, out, err = run(*line.split())
    assert (found, out, err.count("\n")) == (status, "", 1)
    assert message in err
    assert {path: path.read_bytes() for path in tmp_path.iterdir()} == before


def test_a_bug_and_verbose_keep_the_traceback(run, monkeypatch):
    with pytest.raises(FileNotFoundError):
        run("evaluate", "--input=gone.json", "--verbose")
    monkeypatch.setattr(qa_models, "load", lambda *_, **__: 1 / 0)
    with pytest.raises(ZeroDivisionError):
        run("export", "--output=export")


def test_reader_flags_reach_load_and_do_not_outlive_the_call(run, loads):
    ask = ("answer", "--question=Who?", "--context=")
    run(
        *ask,
        "--model=bidaf",
        "--model=rnet",
        "--rule=confident",
        "--effort=3",
        "--precision=float32",
    )
    assert run(*ask) == (0, "No answer found.\n", "")
    assert loads == [
        ((["bidaf", "rnet"],), {"rule": "confident", "effort": 3, "precision": "float32"}),
        ((["compact"],), {"rule": "average", "effort": None, "precision": None}),
    ]


def test_answer_searches_files_and_folders(run, loads, tiny_reader, tmp_path):
    (tmp_path / "notes").mkdir()
    texts = {"notes/a.txt": CONTEXT, "notes/b.txt": "The mill is older.", "c.txt": "So is the inn."}
    for name, text in texts.items():
        (tmp_path / name).write_text(text)
    flags = ["--file=notes", "--file=c.txt", "--file=notes/a.txt", "--question", QUESTION]
    flags += ["--top_k=50", "--max_answer_words=2"]
    expected = tiny_reader.search(QUESTION, qa_models.read_documents("."), 50, max_answer_words=2)
    rows = json.loads(run("answer", *flags, "--json")[1])
    assert sorted(row["text"] for row in rows) == sorted(answer.text for answer in expected)
    assert {row["file"] for row in rows} == texts.keys()
    assert all(texts[row["file"]][row["start"] : row["end"]] == row["text"] for row in rows)
    passages = rows[0]["passages"]
    assert all(row["passages"] == passages for row in rows)
    assert passages[0]["text"] == CONTEXT
    assert passages[0]["blocks"] == [{"start": 0, "end": len(CONTEXT), "kind": "paragraph"}]
    assert run("answer", *flags, "--json", "--min_score=1")[1] == "[]\n"
    output = run("answer", *flags, "--min_score=1")[1]
    assert output.startswith("notes/a.txt  (") and f"\n    {CONTEXT}\n" in output
    included_rows = json.loads(run("answer", *flags, "--json", "--include=c.txt")[1])
    assert {row["file"] for row in included_rows} == {"c.txt"}


def test_answer_reports_no_relevant_passage(run, loads, tmp_path):
    (tmp_path / "a.txt").write_text("Descale the kettle every three months.")
    status, output, _ = run("answer", "--file=a.txt", "--question=Who is the president of France?")
    assert (status, output) == (0, "No answer found. No passage is relevant to the question.\n")


@pytest.mark.parametrize(
    ("relevance", "has_answer", "expected_output"),
    [
        (0.5, False, "a.md  (relevance 0.50)\n    In 1932.\n"),
        (0.2, False, "a.md  (uncertain: relevance 0.20)\n    In 1932.\n"),
        (0.2, True, "1932  (score 0.90)\na.md  (relevance 0.20)\n    In [[1932]].\n"),
    ],
)
def test_passage_is_uncertain_only_without_answer(relevance, has_answer, expected_output, capsys):
    fields = {"answer": Answer("1932", 3, 7, 0.9), "highlight": (3, 7)} if has_answer else {}
    showing.print_passages([SearchResult("In 1932.", relevance, "a.md", **fields)])
    assert capsys.readouterr().out == expected_output


@pytest.mark.parametrize("has_answer", [False, True])
def test_passage_control_characters_are_replaced(has_answer, capsys):
    text = "\x1b[2JIn\r19\x0732\x9b\x08."
    fields = {"answer": Answer(text[7:12], 7, 12, 0.9), "highlight": (7, 12)} if has_answer else {}
    showing.print_passages([SearchResult(text, 0.9, "a\x1b.md", section="\x1b]0;b", **fields)])
    output = capsys.readouterr().out
    assert output.replace("\n", "").isprintable()
    assert "    \ufffd[2JIn\n" in output and "19\ufffd32" in output


def test_answer_refuses_an_endless_question_in_one_line(run, loads):
    question = "why " * (limits.MAX_QUESTION_WORDS + 1)
    status, _, err = run("answer", "--question", question, "--context", CONTEXT)
    assert (status, err.count("\n")) == (1, 1) and "2001 words" in err


@pytest.mark.parametrize(
    ("text", "sentence"),
    [
        (CONTEXT, "The bridge was built in [[1932]]."),
        ("Title\n\nBuilt\r\n  in 1932 \x1b[2J\ud83d", "Built in [[1932]] \ufffd[2J\ufffd"),
        ("x" * 900 + " 1932 " + "y" * 900, f"…{'x' * 299} [[1932]] {'y' * 299}…"),
    ],
    ids=["plain", "controls", "endless"],
)
def test_an_answer_is_shown_in_its_sentence(text, sentence, capsys):
    start = text.index("1932")
    answer = Answer("1932", start, start + 4, 0.5, file="a.pdf", page=2, section="Age")
    showing.print_highlighted([attach_passage(answer, text)])
    assert capsys.readouterr().out == f"1932  (score 0.50, a.pdf, page 2, Age)\n    {sentence}\n"


def test_an_unsure_answer_is_labelled_as_a_guess(capsys):
    answers = Answer("1932", 3, 7, 0.9), Answer("Li", 12, 14, 0.04)
    year, name = (attach_passage(answer, "In 1932. By Li.") for answer in answers)
    showing.print_highlighted([name])
    guess = "Li  (score 0.04)\n    By [[Li]].\n"
    assert capsys.readouterr().out == f"No answer found.\n\nClosest guess: {guess}"
    showing.print_highlighted([year, name])
    assert capsys.readouterr().out == f"1932  (score 0.90)\n    In [[1932]].\n\nGuess: {guess}"


def test_prepare_predict_and_evaluate_agree(run, loads, tiny_reader, tmp_path, monkeypatch):
    monkeypatch.setattr("qa_models.evaluation.predicting._QUESTIONS_PER_CALL", 16)
    examples = qa_models.read_examples(MANUALS)
    found = tiny_reader.answer_batch([e.question for e in examples], [e.context for e in examples])
    expected = {example.id: best.text for example, [best] in zip(examples, found, strict=True)}

    assert f"{len(examples)} questions" in run("prepare", "--input", MANUALS, "--output=records")[1]
    scores = json.loads(run("evaluate", "--input=records")[1])
    assert scores == metrics.evaluate(examples, expected)
    for name in ("new/plain.json", "rows.jsonl.gz"):
        assert run("predict", "--input=records", "--output", name)[:2] == (0, "")
        assert json.loads(run("evaluate", "--input", MANUALS, "--predictions", name)[1]) == scores
    assert json.loads((tmp_path / "new" / "plain.json").read_text()) == expected
    rows = map(json.loads, gzip.decompress((tmp_path / "rows.jsonl.gz").read_bytes()).splitlines())
    for example, row in zip(examples, rows, strict=True):
        assert example.context[row["start"] : row["end"]] == row["answer"] == expected[row["id"]]
        assert 0 < row["score"] <= 1

    run("predict", "--input=records", "--output=none.json", "--min_score=1")
    assert json.loads((tmp_path / "none.json").read_text()) == dict.fromkeys(expected, "")


def test_a_failed_predict_names_the_question_and_keeps_the_old_file(run, loads, tmp_path):
    long = "why " * (limits.MAX_QUESTION_WORDS + 1)
    (tmp_path / "in.csv").write_text(f"id,question,context\na,Who?,Ann.\nb,{long},Bob.\n")
    (tmp_path / "out.json").write_text("old")
    status, _, err = run("predict", "--input=in.csv", "--output=out.json")
    assert status == 1 and "with id 'b'" in err
    assert (tmp_path / "out.json").read_text() == "old"


def test_repairs_to_a_file_reach_stderr(run, tmp_path):
    (tmp_path / "in.csv").write_text(
        "id,question,context,answer,answer_start\nq7,Who?,By Ann.,Ann,1"
    )
    (tmp_path / "out.json").write_text('{"q7": "Ann"}')
    _, out, err = run("evaluate", "--input=in.csv", "--predictions=out.json")
    assert json.loads(out)["f1"] == 100
    assert "in.csv" in err


def test_train_passes_every_flag_on(run, monkeypatch):
    calls = []
    monkeypatch.setattr(qa_models, "train", lambda *args, **kwargs: calls.append((args, kwargs)))
    named = dict(init="i", dev="d", epochs=2, vectors="v", strategy="s", precision="p", teacher="t")
    flags = [f"--{name}={value}" for name, value in named.items()]
    flags += ["--train=a", "--train=c@0.5", "--output=b", "--config=f"]
    assert run("train", *flags, "--set", "x=1", "--set=y=a=b")[0] == 0
    named |= {"preset": None, "settings": {"x": "1", "y": "a=b"}, "config": "f"}
    assert calls == [(({"a": 1, "c": 0.5}, "b"), named)]


def test_report_writes_a_page(run, loads, tiny_folder, tmp_path):
    status, out, _ = run("report", "--input", MANUALS, "--model", tiny_folder, "--output=r.html")
    assert (status, out) == (0, "r.html\n")
    assert str(tiny_folder) in (tmp_path / "r.html").read_text()
