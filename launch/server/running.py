"""Opens the port, warms the reader up and runs the application under uvicorn."""

import logging
import socket
from collections.abc import Sequence

from launch.cli.document_flags import DocumentFlags
from launch.cli.reader_flags import ReaderFlags
from launch.server.tokens import load_token
from qa_models.integrations.extras import require_extra
from qa_models.storage.metadata import find_export

STALL_SECONDS, STOP_SECONDS = 30, 10
_WARM_UP_QUESTION = "How long does the warranty last?"

_log = logging.getLogger(__name__)


def serve(
    reader_flags: ReaderFlags,
    documents: DocumentFlags,
    host: str,
    port: int,
    max_waiting: int,
    allowed_hosts: Sequence[str],
    logs_requests: bool,
    token_file: str | None,
) -> None:
    """Serves until interrupted, then gives the requests that it has taken a while to finish."""
    require_extra("serve", "starlette", "uvicorn", "prometheus_client")
    import uvicorn

    from launch.server.app import Limits, make_app
    from launch.server.connections import closing_stalled
    from launch.server.guard import is_loopback

    token = load_token(token_file)
    with _bind(host, port) as listener:
        index, reader = documents.open(), reader_flags.load()
        reader.warm_up()
        if index is not None:
            reader.search_passages(_WARM_UP_QUESTION, index)  # Loads the embedder and the reranker.
        version = _version(reader_flags.models.value)
        address, port, *_ = listener.getsockname()
        hosts = [host, *allowed_hosts] if is_loopback(address) or allowed_hosts else None
        limits = Limits(waiting=max_waiting)
        app = make_app(reader, limits, version, index, hosts, logs_requests, token)
        listener.listen()
        _log.info("Serving at http://%s:%d/", f"[{address}]" if ":" in address else address, port)
        config = uvicorn.Config(
            app,
            log_level="warning",
            access_log=False,
            proxy_headers=False,
            http=closing_stalled(STALL_SECONDS),
            timeout_graceful_shutdown=STOP_SECONDS,
        )
        uvicorn.Server(config).run([listener])


def _bind(host: str, port: int) -> socket.socket:
    """Takes the port before the slow load, but refuses connections until `listen`."""
    listener = socket.socket(
        socket.AF_INET6 if ":" in host else socket.AF_INET, proto=socket.IPPROTO_TCP
    )
    try:
        listener.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, 1)
        listener.bind((host, port))
    except OSError as error:
        listener.close()
        raise OSError(f"Cannot listen on {host}, port {port}: {error.strerror}.") from error
    return listener


def _version(models: Sequence[str]) -> int:
    """An export's version is its folder's number, as under TF Serving. Any other reader is 1."""
    export = find_export(models[0])
    return int(export.name) if export and export.name.isdecimal() else 1
