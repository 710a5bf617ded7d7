import asyncio
import base64
import gc
import gzip
import json
import signal
import socket
import subprocess
import sys
import threading
import time
import weakref
from concurrent.futures import ThreadPoolExecutor, as_completed

import httpx2
import numpy as np
import pytest
import tensorflow as tf

from launch.main import main
from launch.server.batcher import Batcher, Overloaded
from launch.server.rows import Row
from qa_models import InputError
from qa_models.inference import limits

PREDICT = "/v1/models/qa:predict"
ROW = {"question": "When was the bridge built?", "context": "🌉 The bridge was built in 1932."}
COLUMNS = {
    "question": [ROW["question"], " ", "Who?", "Où?", "What is it?"],
    "context": [ROW["context"], "No question.", "", "À Orléans, près du pont.", "Word"],
}
TOO_MANY_WORDS = "why " * (limits.MAX_QUESTION_WORDS + 1)

client = httpx2.Client(trust_env=False, timeout=60, headers={"Connection": "close"})


def post(url, body, path=PREDICT):
    content = json.dumps(body) if isinstance(body, dict | list) else body
    return client.post(url + path, content=content)


def connect(url):
    return socket.create_connection(("127.0.0.1", httpx2.URL(url).port), timeout=10)


class Stalling:
    """A reader that finds nothing, and waits for `go` before it says so."""

    def __init__(self):
        self.go, self.called = threading.Event(), threading.Event()

    def answer_batch(self, questions, *_, **__):
        self.called.set()
        assert self.go.wait(30)
        return [[] for _ in questions]


@pytest.fixture(scope="module")
def exported(tiny_export):
    return tf.saved_model.load(str(tiny_export))


@pytest.mark.parametrize(
    ("signature", "options"),
    [
        ("serving_default", {}),
        ("compiled", {}),
        ("top_k", {"top_k": 3, "max_answer_words": 2}),
        ("top_k", {"top_k": [4, 1, 2, 2, 3], "max_answer_words": [1, 2, 3, 30, 1]}),
    ],
)
def test_both_forms_give_what_the_export_gives(signature, options, tiny_url, exported):
    inputs = COLUMNS | options
    expected = exported.signatures[signature](**{k: tf.constant(v) for k, v in inputs.items()})
    outputs = post(tiny_url, {"signature_name": signature, "inputs": inputs}).json()["outputs"]
    assert outputs.keys() == expected.keys()
    assert outputs["answer"] == np.vectorize(bytes.decode)(expected["answer"].numpy()).tolist()
    for name in ("start", "end", "score"):
        np.testing.assert_allclose(outputs[name], expected[name], atol=1e-5)

    def as_rows(columns):
        return [{k: v[i] if type(v) is list else v for k, v in columns.items()} for i in range(5)]

    response = post(tiny_url, {"signature_name": signature, "instances": as_rows(inputs)})
    assert response.json() == {"predictions": as_rows(outputs)}


def test_base64_and_half_a_surrogate_pair_are_text(tiny_url):
    encoded = {
        name: {"b64": base64.b64encode(text.encode()).decode()} for name, text in ROW.items()
    }
    rows = [ROW, encoded, ROW | {"context": "\ud83d"}]
    plain, decoded, half = post(tiny_url, {"instances": rows}).json()["predictions"]
    assert decoded == pytest.approx(plain, abs=1e-5)
    assert (half["answer"], half["start"], half["end"]) == ("\ud83d", 0, 1)


def test_status_and_unknown_paths(tiny_url):
    healthy = {"error_code": "OK", "error_message": ""}
    state = {"version": "1", "state": "AVAILABLE", "status": healthy}
    for path in ("/v1/models/qa", "/v1/models/qa/versions/1"):
        assert client.get(tiny_url + path).json() == {"model_version_status": [state]}
        assert post(tiny_url, {"instances": [ROW]}, f"{path}:predict").status_code == 200
    for path in ("/v1/models/other", "/v1/models/qa/versions/2", "/nowhere"):
        for response in client.get(tiny_url + path), post(tiny_url, {}, f"{path}:predict"):
            assert (response.status_code, list(response.json())) == (404, ["error"])


def top_k(**inputs):
    return {"signature_name": "top_k", "inputs": COLUMNS | {"max_answer_words": 9} | inputs}


@pytest.mark.parametrize(
    ("body", "message"),
    [
        (b"", "JSON Parse error"),
        (b'{"instances": "\xff"}', "JSON Parse error"),
        pytest.param(b"[" * 100_000, "JSON Parse error", id="deep"),
        ([ROW], "either 'instances' or 'inputs'"),
        ({"instances": [ROW], "inputs": COLUMNS}, "either 'instances' or 'inputs'"),
        ({"instances": []}, "one or more"),
        ({"instances": [ROW, {"question": "Who?"}]}, "instance at index 1"),
        ({"instances": [ROW], "min_score": 2}, "min_score must be"),
        pytest.param(b"[" + b"[]," * 600_000, "over 1,000,000 values", id="many"),
        ({"instances": [ROW, ROW | {"context": None}]}, "context at index 1 must be a string"),
        ({"instances": [ROW | {"context": {"b64": "?"}}]}, "not Base64"),
        ({"instances": [ROW], "signature_name": ["best"]}, "Unknown signature"),
        ({"inputs": ROW}, "list of strings"),
        ({"inputs": COLUMNS | {"context": ["One."]}}, "5 and 1"),
        (top_k(top_k=0), "top_k must be from 1"),
        (top_k(top_k="2"), "whole number"),
        (top_k(top_k=[1, 2]), "one for each"),
        (top_k(top_k=1000, question=["Who?"] * 101, context=["Ann."] * 101), "101,000 answers"),
        (top_k(top_k=[1, 1, 2, 1, 2], question=[*"? ??", TOO_MANY_WORDS]), "question at index 4"),
        ({"instances": [ROW | {"context": "x" * (limits.MAX_CONTEXT_CHARACTERS + 1)}]}, "at most"),
    ],
)
def test_a_bad_request_gets_a_400_that_says_why(body, message, tiny_url):
    response = post(tiny_url, body)
    assert response.status_code == 400
    assert message in response.json()["error"]


def test_concurrent_clients_get_their_own_answers_beside_bad_requests(tiny_url, tiny_reader):
    rows = [
        {
            "question": "When?" if i % 7 else TOO_MANY_WORDS,
            "context": f"In {i} " + " ".join(map(str, range(100, 100 + 2 * i))),
        }
        for i in range(40)
    ]
    with ThreadPoolExecutor(16) as pool:
        responses = list(pool.map(lambda row: post(tiny_url, {"instances": [row]}), rows))
    for row, response in zip(rows, responses, strict=True):
        if row["question"] == TOO_MANY_WORDS:
            assert "question at index 0" in response.json()["error"]
        else:
            [best] = tiny_reader.answer(**row)
            expected = dict(answer=best.text, start=best.start, end=best.end, score=best.score)
            assert response.json()["predictions"] == [pytest.approx(expected, abs=1e-5)]


def submit_together(batcher, questions):
    async def gather():
        calls = (batcher.submit([Row(question, "")]) for question in questions)
        return await asyncio.gather(*calls, return_exceptions=True)

    return asyncio.run(gather())


def test_waiting_requests_are_joined_up_to_a_size_and_the_rest_refused():
    batches = []

    def answer(rows):
        batches.append([row.question for row in rows])
        return batches[-1]

    batcher = Batcher(answer, max_waiting=5, workers=1, batch_characters=3)
    *results, refused = submit_together(batcher, ["a", "b", "c", "d", "long", "late"])
    assert batches == [["a", "b", "c"], ["d"], ["long"]]
    assert results == [["a"], ["b"], ["c"], ["d"], ["long"]]
    assert isinstance(refused, Overloaded)


def test_only_the_request_that_breaks_a_batch_fails():
    batcher = Batcher(lambda rows: [1 / int(row.question) for row in rows], max_waiting=9)
    first, zero, third, word, fifth = submit_together(batcher, "102x4")
    assert (first, third, fifth) == ([1], [0.5], [0.25])
    assert isinstance(zero, ZeroDivisionError) and isinstance(word, ValueError)


def test_a_refused_text_is_freed_without_the_garbage_collector():
    class Text(str):
        pass

    def refuse(rows):
        raise InputError("No.")

    async def refused():
        text = Text("x")
        try:
            await Batcher(refuse, 1).submit([Row("Who?", text)])
        except ValueError:
            return weakref.ref(text)

    gc.disable()
    try:
        assert asyncio.run(refused())() is None
    finally:
        gc.enable()


def test_overload_gets_a_429_while_the_reader_is_still_busy(serving):
    reader = Stalling()
    with serving(reader, waiting=1) as url, ThreadPoolExecutor(8) as pool:
        calls = [pool.submit(post, url, {"instances": [ROW]}) for _ in range(8)]
        first = next(as_completed(calls)).result()
        assert (first.status_code, first.headers["Retry-After"]) == (429, "1")
        assert client.get(f"{url}/v1/models/qa").status_code == 200
        reader.go.set()
        assert {call.result().status_code for call in calls} == {200, 429}
        assert post(url, {"instances": [ROW]}).status_code == 200


def test_bodies_are_limited_singly_and_together(serving):
    reader, body = Stalling(), json.dumps({"instances": [ROW]}).encode().ljust(900)
    with serving(reader, body_bytes=1000, total_bytes=1500) as url, ThreadPoolExecutor() as pool:
        for too_long in body * 2, iter([body, body]):  # With a declared length, and without.
            response = post(url, too_long)
            assert response.status_code == 413 and "1,000 bytes" in response.json()["error"]
        waiting = pool.submit(post, url, body)
        assert reader.called.wait(10)
        assert post(url, body).status_code == 429
        reader.go.set()
        assert waiting.result().status_code == post(url, body).status_code == 200


def test_an_unfinished_upload_gives_its_room_back(serving, tiny_reader, caplog):
    half = f"POST {PREDICT} HTTP/1.1\r\nHost: localhost\r\nContent-Length: 999\r\n\r\n{' ' * 450}"
    with serving(tiny_reader, total_bytes=1000, upload_seconds=0.3) as url:
        with connect(url) as leaving:
            leaving.sendall(half.encode())
        with connect(url) as stalling:
            stalling.sendall(half.encode())
            assert stalling.recv(12) == b"HTTP/1.1 408"
        assert post(url, json.dumps({"instances": [ROW]}).ljust(999)).status_code == 200
    assert not [record for record in caplog.records if record.levelname == "ERROR"]


def test_a_body_may_be_gzipped_and_have_more_keys(tiny_url):
    body = {"instances": [ROW | {"id": 7}], "min_score": 1, "trace": "x"}
    zipped = {"url": tiny_url + PREDICT, "headers": {"Content-Encoding": "gzip"}}
    response = client.post(**zipped, content=gzip.compress(json.dumps(body).encode()))
    assert response.json()["predictions"] == [{"answer": "", "start": 0, "end": 0, "score": 0}]
    assert client.post(**zipped, content=gzip.compress(b" " * (65 << 20), 1)).status_code == 413
    assert client.post(**zipped, content=b"{}").status_code == 400


def test_another_site_is_refused(tiny_url):
    for headers in {"Host": "a.example"}, {"Origin": "http://a.example"}, {"Origin": "null"}:
        assert client.get(f"{tiny_url}/health", headers=headers).status_code == 403
    assert client.get(f"{tiny_url}/health", headers={"Origin": tiny_url}).json() == {"status": "ok"}
    metrics = client.get(f"{tiny_url}/metrics").text
    assert 'qa_request_seconds_count{route="none",status="403"} 3.0' in metrics
    assert 'route="health",status="200"' in metrics


def test_light_requests_pass_heavy_ones_whose_work_goes_with_their_clients(serving):
    class Reader(Stalling):
        heavy = 0

        def answer_batch(self, questions, contexts, *_, **__):
            self.heavy += len(contexts[0]) > 1000
            return super().answer_batch(questions) if len(contexts[0]) > 1000 else [[]]

    reader, body = Reader(), json.dumps({"instances": [ROW | {"context": "a " * 300_000}] * 3})
    head = f"POST {PREDICT} HTTP/1.1\r\nHost: localhost\r\nContent-Length: {len(body)}\r\n\r\n"
    with serving(reader) as url:
        with connect(url) as leaving:
            leaving.sendall((head + body).encode())
            assert reader.called.wait(10)
            assert post(url, {"instances": [ROW]}).status_code == 200
        assert any(
            time.sleep(0.05) or '"499"' in client.get(f"{url}/metrics").text for _ in range(200)
        )
        reader.go.set()
        assert post(url, body).status_code == 200
    assert reader.heavy == 1 + 3


def test_a_connection_that_stalls_in_its_header_is_closed(serving):
    with serving(Stalling(), stall=0.2) as url, connect(url) as stalling:
        stalling.sendall(b"GET /health HTTP/1.1\r\nHo")
        assert stalling.recv(1) == b""


def test_a_bug_gets_a_500_and_its_details_stay_in_the_log(serving, caplog):
    with serving(object()) as url:
        response = post(url, {"instances": [ROW]})
    assert response.status_code == 500 and "answer_batch" not in response.json()["error"]
    assert "answer_batch" in caplog.text


def test_a_taken_port_is_reported_before_the_model_loads(tiny_url, capsys, monkeypatch):
    monkeypatch.setattr("qa_models.load", None)
    assert main(["serve", f"--port={httpx2.URL(tiny_url).port}"]) == 1
    assert "Cannot listen on 127.0.0.1" in capsys.readouterr().err


def test_serve_runs_an_export_on_loopback_until_interrupted(tiny_export, tiny_reader, monkeypatch):
    monkeypatch.delenv("TF_CPP_MIN_LOG_LEVEL", raising=False)
    command = [sys.executable, "-m", "launch.serve", "--port=0", f"--model={tiny_export.parent}"]
    with subprocess.Popen(command, stderr=subprocess.PIPE, text=True) as server:
        try:
            line = server.stderr.readline()
            assert line.startswith("Serving at http://127.0.0.1:")
            url = line.split()[-1].rstrip("/")
            response = post(url, {"instances": [ROW]}, "/v1/models/qa/versions/7:predict")
            assert response.json()["predictions"][0]["answer"] == tiny_reader.answer(**ROW)[0].text
            server.send_signal(signal.SIGINT)
            assert "Traceback" not in server.communicate(timeout=30)[1]
        finally:
            server.kill()
