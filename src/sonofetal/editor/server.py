"""The editor's addresses, and the server that answers at them."""

import asyncio
import json
import socket
import sys
from collections.abc import AsyncIterator, Awaitable, Callable
from concurrent.futures import Executor, ThreadPoolExecutor
from contextlib import asynccontextmanager
from pathlib import Path
from typing import Any

import uvicorn
from isal import igzip
from pydantic import ValidationError
from starlette.applications import Starlette
from starlette.datastructures import QueryParams
from starlette.requests import Request
from starlette.responses import Response
from starlette.routing import Route
from starlette.types import ASGIApp

from sonofetal.editor.guard import guarded
from sonofetal.editor.live_study import LiveStudy
from sonofetal.editor.messages import Change, Cut, Preview, Verdicts
from sonofetal.editor.workbench import Workbench
from sonofetal.errors import SonofetalError, UsageError, bug, explained, for_command_line
from sonofetal.io.atomic import encode
from sonofetal.report import drawing
from sonofetal.report.page import study_page
from sonofetal.report.study_data import FURTHER_PICTURES
from sonofetal.study.result import Result

_PICTURES = (drawing.SLICES_PICTURE, drawing.OUTLINE_PICTURE, *FURTHER_PICTURES)
_SWITCH_S = 0.0003
"""A slice waits this long for the interpreter, dozens of times, while a large table is being written."""
_GRACE_S = 1
"""How long a connection may stay open after Ctrl-C. A save that has begun is finished whatever it takes."""
_Answer = Callable[[QueryParams, bytes], Any]
"""Gets a request's query and body. It gives bytes, or anything that JSON can hold."""


def serve(folder: Path, first: Result, listener: socket.socket, token: str) -> None:
    """`first` is any of the folder's results."""
    study = LiveStudy(folder, first)
    study.catch_up()
    config = uvicorn.Config(
        guarded(_app(study), token),
        interface="asgi3",
        lifespan="on",
        ws="none",
        timeout_graceful_shutdown=_GRACE_S,
        log_config=None,
        log_level="critical",
        access_log=False,
        proxy_headers=False,
        server_header=False,
    )
    usual_s = sys.getswitchinterval()
    sys.setswitchinterval(_SWITCH_S)
    try:
        uvicorn.Server(config).run([listener])
    finally:
        sys.setswitchinterval(usual_s)


def _app(study: LiveStudy) -> ASGIApp:
    bench = Workbench(study)
    # Slices never wait for a scan to be read or saved. Each further thread would hold memory of its own.
    saving = ThreadPoolExecutor(1)
    opening = ThreadPoolExecutor(1)
    viewing = ThreadPoolExecutor(2)

    @asynccontextmanager
    async def lifespan(app: Starlette) -> AsyncIterator[None]:
        yield
        saving.shutdown()
        study.close()

    def page(query: QueryParams, body: bytes) -> bytes:
        assert study.job.pipeline.page
        return encode(study_page(study.job.pipeline.page, study.changes(-1), "editor"))

    def changes(query: QueryParams, body: bytes) -> dict[str, Any]:
        since = query.get("since", "")
        return study.changes(int(since) if since.isdecimal() else -1)

    def decide(query: QueryParams, body: bytes) -> dict[str, Any]:
        study.decide(Verdicts.model_validate_json(body).verdicts)
        return changes(query, body)

    def change(query: QueryParams, body: bytes) -> dict[str, Any]:
        bench.change(Change.model_validate_json(body))
        return changes(query, body)

    def scene(query: QueryParams, body: bytes) -> dict[str, Any]:
        return bench.scene(query.get("case", ""))

    def preview(query: QueryParams, body: bytes) -> dict[str, str]:
        return bench.preview(Preview.model_validate_json(body))

    def cut(query: QueryParams, body: bytes) -> bytes:
        return bench.cut(Cut.model_validate_json(body))

    def picture(query: QueryParams, body: bytes) -> bytes:
        name = query.get("name", "")
        path = study.path / study.result_of(query.get("case", "")).case / name
        if name not in _PICTURES or not path.resolve().is_relative_to(study.path) or not path.is_file():
            raise UsageError("the study has no such picture.")
        return path.read_bytes()

    return Starlette(
        routes=[
            Route("/", _endpoint(page, saving, "text/html")),
            Route("/changes", _endpoint(changes, saving)),
            Route("/decide", _endpoint(decide, saving), methods=["POST"]),
            Route("/change", _endpoint(change, saving), methods=["POST"]),
            Route("/scene", _endpoint(scene, opening)),
            Route("/preview", _endpoint(preview, opening), methods=["POST"]),
            Route("/cut", _endpoint(cut, viewing, "application/octet-stream"), methods=["POST"]),
            Route("/picture", _endpoint(picture, viewing, "image/jpeg")),
        ],
        lifespan=lifespan,
    )


def _endpoint(
    answer: _Answer, threads: Executor, media_type: str = "application/json"
) -> Callable[[Request], Awaitable[Response]]:
    def respond(request: Request, body: bytes) -> Response:
        try:
            content = answer(request.query_params, body)
        except Exception as error:
            status, message = _failure(error)
            return Response(json.dumps({"message": message}), status, media_type="application/json")
        if not isinstance(content, bytes):
            content = json.dumps(content).encode()
        if "gzip" not in request.headers.get("accept-encoding", ""):
            return Response(content, media_type=media_type)
        return Response(igzip.compress(content, 1), 200, {"Content-Encoding": "gzip"}, media_type)

    async def endpoint(request: Request) -> Response:
        return await asyncio.wrap_future(threads.submit(respond, request, await request.body()))

    return endpoint


def _failure(error: Exception) -> tuple[int, str]:
    if isinstance(error, ValidationError):
        return 400, "the request is not understood, or is too long."
    if isinstance(error, SonofetalError):
        return 409, for_command_line(str(error))
    if isinstance(error, OSError):
        return 507, explained(error)
    return 500, str(bug(error))
