"""From a URL to its page's HTML, in one call."""

import re
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from content import DRAFT
from jinja2 import Environment, FileSystemLoader, StrictUndefined
from markupsafe import Markup, escape

from treering import HOME, PAGE, Graph, NodeFilter, Subgraph, Urls, ask
from treering.aio import AsyncReads
from treering.model.reading import Question

PREVIEW = "/preview"

_PAGES = NodeFilter(node_types="Island:Page")
_TEXTS = ask(Subgraph.find_child_nodes, f"{PAGE}/main")
QUESTIONS: dict[str, Question[Any]] = {
    "page": ask(Subgraph.find_node_by_id, PAGE),
    "home": ask(Subgraph.find_node_by_id, HOME).only("title").with_urls(),
    "menu": ask(Subgraph.find_child_nodes, HOME, _PAGES).only("title").with_urls(),
    "ancestors": ask(Subgraph.find_ancestor_nodes, PAGE, "Island:Page").only("title").with_urls(),
    "children": ask(Subgraph.find_child_nodes, PAGE, _PAGES).only("title", "teaser").with_urls(),
    "texts": _TEXTS.with_links(),
    "translations": ask(Urls.find_translations, PAGE),
    "dimensions": ask(Graph.list_dimensions),
}
# An editor gets the links as they are stored.
PREVIEW_QUESTIONS = QUESTIONS | {"sources": _TEXTS}

_LINK = re.compile(r"\[([^][]*)\]\(([^()\s]*)\)")


@dataclass(frozen=True)
class Page:
    status: int
    location: str = ""
    language: str = ""
    title: str = ""
    html: Markup = Markup()  # noqa: RUF009


def with_links(text: str, prefix: str) -> Markup:
    """Escapes all of it. Only a path on this site becomes a link, so `javascript:` stays text."""

    def link(found: re.Match[str]) -> str:
        label, url = found.groups()
        return f'<a href="{prefix}{url}">{label}</a>' if re.match(r"/\w", url) else label

    return Markup(_LINK.sub(link, str(escape(text))))


templates = Environment(
    loader=FileSystemLoader(Path(__file__).with_name("templates")),
    autoescape=True,
    undefined=StrictUndefined,
)
templates.filters["with_links"] = with_links


async def render(reads: AsyncReads, path: str) -> Page:
    prefix = PREVIEW if f"{path}/".startswith(f"{PREVIEW}/") else ""
    url, questions = path.removeprefix(prefix) or "/", PREVIEW_QUESTIONS if prefix else QUESTIONS
    answers = await reads.read(
        *questions.values(), url=url, workspace_name=DRAFT if prefix else "live"
    )
    found = answers.resolution
    assert found
    if location := found.location:
        location = prefix + location if location.startswith("/") else location
        return Page(301 if found.outcome == "moved" else 307, location)
    values: dict[str, Any] = {name: answers[question] for name, question in questions.items()}
    page, language = values["page"], answers.point.get("language", "en")
    html = templates.get_template("page.html").render(values, prefix=prefix, language=language)
    title = page.properties.get("title", "") if page else "404"
    return Page(200 if page else 404, "", language, title, Markup(html))
