"""The website, on Starlette. The services' addresses come from the environment."""

import asyncio
import time
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from pathlib import Path
from urllib.parse import quote, urlsplit

from content import DRAFT, edit
from pages import PREVIEW, Page, render, templates
from starlette.applications import Starlette
from starlette.datastructures import QueryParams
from starlette.exceptions import HTTPException
from starlette.middleware import Middleware
from starlette.middleware.trustedhost import TrustedHostMiddleware
from starlette.requests import Request
from starlette.responses import (
    HTMLResponse,
    PlainTextResponse,
    RedirectResponse,
    Response,
    StreamingResponse,
)
from starlette.routing import Mount, Route
from starlette.staticfiles import StaticFiles

from treering import AsyncClient, Point, commands, errors
from treering.client.cache import Entry

client = AsyncClient(author="editor")
cache = client.cache()

HEADERS = {"Content-Security-Policy": "default-src 'self'; frame-ancestors 'none'"}


async def look_up(path: str) -> Entry[Page]:
    return await cache.lookup(path, lambda reads: render(reads, path))


def with_query(location: str, request: Request) -> str:
    """The visitor's query string goes along, after any that the target has."""
    target, asked = urlsplit(location), request.scope["query_string"].decode("latin-1")
    return target._replace(query="&".join(filter(None, (target.query, asked)))).geturl()


async def show(request: Request) -> Response:
    start, path = time.perf_counter(), quote(request.scope["path"])
    entry = await look_up(path)
    page, headers = entry.value, HEADERS | {"X-Cache": "hit" if entry.was_cached else "miss"}
    if page.location:
        return RedirectResponse(with_query(page.location, request), page.status, headers)
    milliseconds = 1000 * (time.perf_counter() - start)
    frame = templates.get_template("frame.html")
    html = frame.render(page=page, entry=entry, path=path, milliseconds=milliseconds)
    return HTMLResponse(html, page.status, headers)


async def until_flushed(path: str, position: str) -> None:
    sequence, entry = cache.sequence, await look_up(path)
    if str(entry.position) != position:
        return
    async for flush in client.flushes(after_sequence=sequence):
        if flush.everything or not set(entry.tags).isdisjoint(flush.tags):
            # The cache has a stream of its own, which may be a moment behind this one.
            while cache.sequence < flush.sequence:
                await asyncio.sleep(0.01)
            return


async def changes(request: Request) -> Response:
    """Tells an open page when it is out of date."""

    async def events() -> AsyncIterator[str]:
        yield ": following\n\n"
        await until_flushed(query.get("path", "/"), query.get("position", ""))
        yield "data: flushed\n\n"

    query = request.query_params
    return StreamingResponse(events(), media_type="text/event-stream")


async def change(request: Request) -> Response:
    """Saves a text in the draft, or publishes the draft. A real site would ask for a login."""
    if request.headers.get("Origin") != f"{request.url.scheme}://{request.url.netloc}":
        raise HTTPException(403, "Only this site's own pages may change it.")
    path, form = quote(request.scope["path"]), QueryParams(await request.body())
    if "text" in form:
        point = Point(language=form.get("language", ""))
        await client.send(edit(form.get("id", ""), point, DRAFT, text=form["text"]))
        return RedirectResponse(path, 303)
    await client.send(commands.PublishWorkspace(workspace_name=DRAFT, rebase=True))
    return RedirectResponse("/" + path.removeprefix(PREVIEW).lstrip("/"), 303)


async def refused(request: Request, error: Exception) -> Response:
    is_away = isinstance(error, errors.ServiceUnavailable)
    return PlainTextResponse(str(error), 503 if is_away else 400)


@asynccontextmanager
async def lifespan(app: Starlette) -> AsyncIterator[None]:
    async with client, cache:
        yield


app = Starlette(
    routes=[
        Mount("/static", StaticFiles(directory=Path(__file__).with_name("static"))),
        Route("/changes", changes),
        Route(PREVIEW + "/{path:path}", change, methods=["POST"]),
        Route("/{path:path}", show),
    ],
    middleware=[Middleware(TrustedHostMiddleware, allowed_hosts=["localhost", "127.0.0.1"])],
    exception_handlers={errors.TreeringError: refused},
    lifespan=lifespan,
)
