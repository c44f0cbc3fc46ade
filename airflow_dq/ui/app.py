"""Builds the FastAPI application from the features, behind Airflow's login."""

from __future__ import annotations

import asyncio
import logging
import re
from collections.abc import Iterable
from http import HTTPStatus
from importlib.metadata import distribution, version
from pathlib import Path
from typing import TYPE_CHECKING
from urllib.parse import urlencode, urlsplit

from fastapi import Depends, FastAPI, Request
from fastapi.exceptions import RequestValidationError
from fastapi.responses import FileResponse, JSONResponse, PlainTextResponse, RedirectResponse, Response
from fastapi.security import HTTPBearer
from fastapi.staticfiles import StaticFiles
from sqlalchemy.exc import SQLAlchemyError
from starlette.exceptions import HTTPException
from starlette.middleware.base import BaseHTTPMiddleware, RequestResponseEndpoint
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from airflow_dq.model.errors import StoreError
from airflow_dq.model.links import airflow_link, page_path
from airflow_dq.store.features.managed import Conflict
from airflow_dq.ui.access import Access, authorize
from airflow_dq.ui.feature import Feature
from airflow_dq.ui.field_errors import FieldErrors, explain
from airflow_dq.ui.pages import (
    catalog,
    configure,
    configure_api,
    datasets,
    details,
    health,
    incidents,
    loads,
    overview,
    queue,
    results,
    subscriptions,
    tasks,
    tunings,
)
from airflow_dq.ui.view import View

if TYPE_CHECKING:
    from airflow_dq.ui.host import Host

log = logging.getLogger(__name__)

API = "/api/v1"
_PAGES = (
    catalog,
    configure,
    configure_api,
    datasets,
    health,
    incidents,
    overview,
    queue,
    details,
    results,
    subscriptions,
    tasks,
    tunings,
    loads,
)
MAX_BODY_BYTES = 256 * 1024
# A page holds one of the server's 40 threads while its call to Airflow's API needs another. With no limit, enough pages
# at once would wait for each other for ever, and the tasks' heartbeats with them.
MAX_REQUESTS_AT_ONCE = 16
# An encoder would have written the colon as %3A, so a `+` in this value does not stand for a space.
_UNENCODED_RUN_ID = re.compile(rb"\brun_id=[^&:]*:[^&]*")
# Plotly styles its charts inline; nothing else is inline, and nothing comes from another site.
_POLICY = (
    "default-src 'self'; style-src 'self' 'unsafe-inline'; img-src 'self' data: blob:; "
    "base-uri 'none'; form-action 'self'; frame-ancestors 'self'"
)


def create_app(host: Host, extra: Iterable[Feature] = ()) -> FastAPI:
    features = [*(module.feature for module in _PAGES), *extra]
    app = FastAPI(
        title="Data quality API",
        version=version("airflow-provider-dq"),
        openapi_url=f"{API}/openapi.json",
        # Both viewers would load their scripts from a CDN.
        docs_url=None,
        redoc_url=None,
        dependencies=[Depends(authorize)],
    )
    app.state.host = host
    app.state.slots = asyncio.Semaphore(MAX_REQUESTS_AT_ONCE)
    app.state.navigation = sorted(entry for feature in features for entry in feature.entries)
    app.state.sections = sorted((s for feature in features for s in feature.sections), key=lambda s: s.order)
    for feature in features:
        app.include_router(feature.pages)
        # The scheme is there for the OpenAPI document; `_login` does the work.
        app.include_router(feature.api, prefix=API, dependencies=[Depends(HTTPBearer(auto_error=False))])
    app.add_api_route("/plotly.js", _plotly, include_in_schema=False)
    app.mount("/static", StaticFiles(directory=Path(__file__).with_name("static")))
    app.add_middleware(_limit_body)
    app.add_middleware(BaseHTTPMiddleware, dispatch=_login)
    app.add_middleware(_keep_plus_in_run_id)
    refusals = (HTTPException, RequestValidationError, FieldErrors, Conflict)
    for kind in (*refusals, StoreError, SQLAlchemyError, Exception):
        app.add_exception_handler(kind, _explain)
    return app


def _plotly() -> Response:
    script = distribution("plotly").locate_file("plotly/package_data/plotly.min.js")
    return FileResponse(str(script), headers={"Cache-Control": "private, max-age=31536000, immutable"})


def _limit_body(app: ASGIApp) -> ASGIApp:
    """Starlette has middleware for this only from 1.6, which is newer than most Airflows allow."""

    async def limited(scope: Scope, receive: Receive, send: Send) -> None:
        size = 0

        async def counted() -> Message:
            nonlocal size
            message = await receive()
            size += len(message.get("body", b""))
            if size > MAX_BODY_BYTES:
                raise HTTPException(413, f"The request is larger than the limit of {MAX_BODY_BYTES // 1024} KB.")
            return message

        await app(scope, counted, send)

    return limited


def _keep_plus_in_run_id(app: ASGIApp) -> ASGIApp:
    """Airflow 3.1 does not encode a run's id in a tab's address, so the `+` of its time zone would become a space."""

    async def kept(scope: Scope, receive: Receive, send: Send) -> None:
        given = scope.get("query_string", b"")
        query = _UNENCODED_RUN_ID.sub(lambda found: found[0].replace(b"+", b"%2B"), given)
        await app({**scope, "query_string": query}, receive, send)

    return kept


def _is_api(request: Request) -> bool:
    return request.url.path.startswith(page_path(request.app.state.host.base_url, "/api/"))


async def _login(request: Request, call_next: RequestResponseEndpoint) -> Response:
    """Middleware and not a dependency, so that it also covers mounts, the OpenAPI document and unknown paths."""
    host: Host = request.app.state.host.serving(request)
    request.state.host = host
    try:
        request.state.access = Access(host, await host.user(request))
    except HTTPException as refusal:
        if _is_api(request) or request.method != "GET":
            return JSONResponse({"detail": refusal.detail}, 401, {"WWW-Authenticate": "Bearer"})
        if host.browser_refusal:
            return PlainTextResponse(host.browser_refusal, 401)
        login = airflow_link(urlsplit(host.base_url).path, "api", "v2", "auth", "login")
        back = request.url.path + (f"?{request.url.query}" if request.url.query else "")
        return RedirectResponse(f"{login}?{urlencode({'next': back})}")
    async with request.app.state.slots:
        response = await call_next(request)
    response.headers["Content-Security-Policy"] = _POLICY
    response.headers["X-Content-Type-Options"] = "nosniff"
    # Results are never stored, or Back would show them after signing out. A static file has an ETag, and no results.
    response.headers.setdefault("Cache-Control", "private, no-cache" if "etag" in response.headers else "no-store")
    return response


def _explain(request: Request, error: Exception) -> Response:
    if isinstance(error, HTTPException):
        status, detail = error.status_code, error.detail
    elif isinstance(error, RequestValidationError):
        # A location starts with the part of the request, like "query". Alone, it stands for the whole body.
        faults = (fault | {"loc": fault["loc"][1:] or fault["loc"]} for fault in error.errors())
        status, detail = 422, str(FieldErrors(explain(faults)))
    elif isinstance(error, FieldErrors):
        status, detail = error.status, str(error)
    elif isinstance(error, Conflict):
        status, detail = 409, str(error)
    elif isinstance(error, StoreError):
        status, detail = 503, f"No results can be shown: {error}. `airflow-dq doctor` tells more."
    elif isinstance(error, SQLAlchemyError):
        # The driver's message may contain a password.
        log.error("The results store failed: %s", type(getattr(error, "orig", error)).__name__)
        status, detail = 503, "The results store did not answer. Run `airflow-dq doctor` to see why."
    else:
        status, detail = 500, "Something went wrong here. The API server's log has the details."
    if _is_api(request) or not hasattr(request.state, "access"):
        return JSONResponse({"detail": detail}, status)
    return View(request).render("error.html", status, heading=HTTPStatus(status).phrase, detail=detail)
