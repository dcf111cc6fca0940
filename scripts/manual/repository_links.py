"""Makes links that work in the repository work on the site too.

The pages at the repository's root join the site. So does each source file or folder that a page
links to, as a page that shows it.
"""

from __future__ import annotations

import logging
import os
import re
from collections.abc import Iterator
from pathlib import Path

from mkdocs.config.defaults import MkDocsConfig
from mkdocs.structure.files import File, Files
from mkdocs.structure.pages import Page

_ROOT_PAGES = {
    "README.md": "index.md",
    "CHANGELOG.md": "changelog.md",
    "CONTRIBUTING.md": "contributing.md",
}
# Code comes first, so that what looks like a link in it is passed over.
_CODE_OR_LINK = re.compile(r"(`+).*?\1|\]\((?!\w+:)(?P<path>[^)#\s]+)", re.DOTALL)
_log = logging.getLogger("mkdocs.hooks.repository_links")


def on_files(files: Files, config: MkDocsConfig) -> Files:
    site = _Site(files, config)
    for page in files.documentation_pages():
        page.content_string = site.relinked(site.docs / page.src_uri, page.src_uri)
    for name, uri in _ROOT_PAGES.items():
        if (path := site.root / name).exists():
            files.append(File.generated(config, uri, content=site.relinked(path, uri)))
    return files


def on_page_markdown(markdown: str, page: Page, **_: object) -> str:
    if page.file.src_uri.startswith("source/"):
        page.meta["search"] = {"exclude": True}
    return markdown


class _Site:
    def __init__(self, files: Files, config: MkDocsConfig) -> None:
        self.docs = Path(config.docs_dir).resolve()
        self.root = self.docs.parent
        self._files = files
        self._config = config

    def relinked(self, page: Path, uri: str) -> str:
        def relink(match: re.Match[str]) -> str:
            if not match["path"]:
                return match[0]
            target = (page.parent / match["path"]).resolve()
            if not (target.exists() and target.is_relative_to(self.root)):
                _log.warning("%s links to %s, which does not exist.", page.name, match["path"])
                return match[0]
            return f"]({self._link(uri, target)}"

        return _CODE_OR_LINK.sub(relink, page.read_text("utf-8"))

    def _link(self, from_uri: str, target: Path) -> str:
        name = target.relative_to(self.root).as_posix()
        if target.is_file() and target.is_relative_to(self.docs):
            uri = target.relative_to(self.docs).as_posix()
        else:
            uri = _ROOT_PAGES.get(name) or self._add_source(name, target)
        return os.path.relpath(uri, Path(from_uri).parent)

    def _add_source(self, name: str, path: Path) -> str:
        uri = f"source/{name}.md"
        if not self._files.get_file_from_path(uri):
            if path.is_dir():
                body = "\n".join(f"- [`{x.name}`]({self._link(uri, x)})" for x in _entries(path))
            else:
                body = f"``````{path.suffix[1:]}\n{path.read_text('utf-8', 'replace')}\n``````"
            self._files.append(File.generated(self._config, uri, content=f"# {name}\n\n{body}\n"))
        return uri


def _entries(folder: Path) -> Iterator[Path]:
    for path in sorted(folder.iterdir()):
        if not path.name.startswith(".") and path.name not in ("__pycache__", "node_modules"):
            yield path
