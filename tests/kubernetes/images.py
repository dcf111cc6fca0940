"""Follows a Dockerfile without a container engine: each stage is a folder that stands for `/`.

A Python of this machine stands for the base image. An instruction that is not known here fails.
"""

import json
import os
import re
import shlex
import shutil
import subprocess
import sys
import tempfile
from dataclasses import dataclass, field, replace
from pathlib import Path
from string import Template

from tests.kubernetes.cluster import ROOT, make

_ABSOLUTE_PATH = re.compile(r"(?<![^\s=:])/\w[^\s:]*")
_SYSTEM_PYTHON = Path("/usr/bin/python3")


def map_paths(text, to_local):
    return _ABSOLUTE_PATH.sub(lambda path: str(to_local(path[0])), text)


def base_python():
    """The system's if it will do, since other users can run that one."""
    check = [_SYSTEM_PYTHON, "-c", "import ensurepip, sys; sys.exit(sys.version_info < (3, 11))"]
    if _SYSTEM_PYTHON.exists() and subprocess.run(check, capture_output=True).returncode == 0:
        return _SYSTEM_PYTHON
    return Path(sys.executable).resolve()


@dataclass
class Image:
    root: Path
    environment: dict = field(default_factory=lambda: {"PATH": "/usr/local/bin"})
    workdir: str = "/"
    user: str = "root"
    entrypoint: tuple = ()

    def local(self, path):
        return self.root / Path(self.workdir, path).relative_to("/")

    def local_environment(self, to_local):
        mapped = {name: map_paths(value, to_local) for name, value in self.environment.items()}
        return mapped | {"PATH": f"{mapped['PATH']}:{os.defpath}"}


class Images:
    def __init__(self, folder):
        self._folder = folder
        self._built = {}
        self.tagged = {}

    def make_image(self, *variables):
        """Does what `make image` would ask of Docker."""
        for line in make("--dry-run", "image", *variables).stdout.splitlines():
            match shlex.split(line):
                case ["docker", "build", "--file", dockerfile, "--tag", tag, context]:
                    if dockerfile not in self._built:
                        self._built[dockerfile] = self._build(ROOT / dockerfile, ROOT / context)
                    self.tagged[tag] = self._built[dockerfile]
                case _:
                    raise NotImplementedError(line)

    def _build(self, dockerfile, context):
        arguments, stages = {}, {}
        text = re.sub(r"(?m)^#.*\n|\\\n", "", dockerfile.read_text())
        for line in filter(None, text.splitlines()):
            rest = line.partition(" ")[2]
            match shlex.split(line):
                case ["ARG", assignment]:
                    arguments.update([assignment.split("=", 1)])
                case ["FROM", base, *alias]:
                    image = self._start_from(Template(base).substitute(arguments))
                    stages[alias[-1] if alias else None] = image
                case ["WORKDIR", path]:
                    image.workdir = path
                    image.local(".").mkdir(parents=True, exist_ok=True)
                case ["COPY", stage, source, target] if stage.startswith("--from="):
                    _copy_from(stages[stage.removeprefix("--from=")], source, image, target)
                case ["COPY", source, target]:
                    _copy_in(context, source, image.local(target))
                case ["RUN", *_]:
                    _run(image, rest)
                case ["ENV", *assignments]:
                    expanded = (Template(x).substitute(image.environment) for x in assignments)
                    image.environment = image.environment | dict(x.split("=", 1) for x in expanded)
                case ["USER", user]:
                    image.user = user
                case ["ENTRYPOINT", *_]:
                    image.entrypoint = tuple(json.loads(rest))
                case ["EXPOSE", *_]:
                    pass
                case _:
                    raise NotImplementedError(line)
        return image

    def _start_from(self, base):
        root = Path(tempfile.mkdtemp(dir=self._folder))
        root.chmod(0o755)
        if base.startswith("python:"):
            (root / "usr/local/bin").mkdir(parents=True)
            python = root / "usr/local/bin/python3"
            python.write_text(f'#!/bin/sh\nexec "{base_python()}" "$@"\n')
            python.chmod(0o755)
            return Image(root)
        image = replace(self.tagged[base], root=root)
        _copy_from(self.tagged[base], "/", image, "/")
        return image


def _run(image, script):
    assert image.user == "root", "Only root may write to the image."
    environment = image.local_environment(image.local)
    # This machine's HOME has pip's settings.
    environment.pop("HOME", None)
    subprocess.run(
        ["sh", "-c", map_paths(script, image.local)],
        cwd=image.local("."),
        env=os.environ | environment,
        check=True,
    )


def _copy_from(other, source, image, target):
    shutil.copytree(other.local(source), image.local(target), symlinks=True, dirs_exist_ok=True)
    # A virtual environment's scripts name their interpreter by its full path.
    for script in image.local(target).glob("**/bin/*"):
        is_own_file = script.is_file() and not script.is_symlink()
        if is_own_file and (text := script.read_bytes()).startswith(b"#!"):
            script.write_bytes(text.replace(bytes(other.root), bytes(image.root)))


def _copy_in(context, source, target):
    if (context / source).is_file():
        shutil.copy(context / source, target)
        return
    ignore_file = context / ".dockerignore"
    rules = re.findall(r"(?m)^[^#\n].*", ignore_file.read_text()) if ignore_file.exists() else []

    def is_ignored(path):
        """The last rule that matches decides. Those without `**/` match at the top alone."""
        verdict = False
        for rule in rules:
            pattern = rule.removeprefix("!")
            is_in_reach = pattern.startswith("**/") or path.parent == context
            if is_in_reach and path.match(pattern.removeprefix("**/")):
                verdict = pattern == rule
        return verdict

    shutil.copytree(
        context / source,
        target,
        ignore=lambda folder, names: [x for x in names if is_ignored(Path(folder, x))],
        dirs_exist_ok=True,
    )
