import contextlib
import socket
import threading

import pytest
import uvicorn

from launch.server.app import Limits, make_app
from launch.server.connections import closing_stalled
from qa_models import Index
from tests.documents.samples import pdf


@pytest.fixture(scope="session")
def serving():
    """`with serving(reader, **limits) as url` runs the real server on a free loopback port."""

    @contextlib.contextmanager
    def start(reader, index=None, stall=30, **limits):
        app = make_app(reader, Limits(**limits), index=index)
        config = uvicorn.Config(app, log_config=None, http=closing_stalled(stall))
        server = uvicorn.Server(config)
        with socket.create_server(("127.0.0.1", 0)) as listener:
            thread = threading.Thread(target=server.run, args=([listener],), daemon=True)
            url = f"http://127.0.0.1:{listener.getsockname()[1]}"
            thread.start()
            try:
                yield url
            finally:
                server.should_exit = True
                thread.join(10)

    return start


@pytest.fixture(scope="session")
def tiny_url(serving, tiny_reader):
    with serving(tiny_reader) as url:
        yield url


@pytest.fixture(scope="session")
def desk(tmp_path_factory):
    """A folder with a kettle's manual and a pump's."""
    folder = tmp_path_factory.mktemp("desk")
    manual = "# Brisa kettle\n\n## Care\n\n🫖 <b> Descale the kettle every three months."
    (folder / "kettle.md").write_text(manual, "utf-8")
    pages = ["The pump is quiet."], ["The warranty of the pump lasts two years."]
    (folder / "pump.pdf").write_bytes(pdf(*pages))
    return folder


@pytest.fixture(scope="session")
def desk_url(serving, compact, desk, tmp_path_factory):
    compact.warm_up()
    with serving(compact, Index.build(desk, tmp_path_factory.mktemp("index"))) as url:
        yield url


@pytest.fixture(scope="session")
def tiny_export(tiny_reader, tmp_path_factory):
    """Version 7 of an export, made by the `export` verb."""
    import qa_models
    from launch.main import main

    folder = tmp_path_factory.mktemp("export")
    (folder / "6").mkdir()
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(qa_models, "load", lambda *_, **__: tiny_reader)
        assert main(["export", f"--output={folder}"]) == 0
    return folder / "7"
