"""The private server takes only programs that work and are new enough."""

import os

import pytest

from treering import errors
from treering._server.postgres.programs import find_programs
from treering.testing import scratch_folder


@pytest.fixture
def install(monkeypatch):
    """Puts programs that only tell their version first on the PATH."""
    monkeypatch.delenv("TREERING_POSTGRES_BIN", raising=False)

    def install(version, **scripts):
        (folder := root / f"install{len(list(root.iterdir()))}").mkdir()
        folder.chmod(0o755)
        usual = f"echo 'program (PostgreSQL) {version}'"
        for name in ("initdb", "pg_ctl", "postgres"):
            if script := scripts.get(name, usual):
                (folder / name).write_text(f"#!/bin/sh\n{script}\n")
                (folder / name).chmod(0o755)
        monkeypatch.setenv("PATH", f"{folder}{os.pathsep}{os.environ['PATH']}")
        return folder.resolve()

    with scratch_folder() as root:
        yield install


def test_old_broken_and_partial_installs_are_passed_over(install):
    good = install("16.2")
    install("14.9")
    install("9.6.24")
    install("17.0", postgres=None)
    install("17.0", initdb="exit 127")
    install("17.0", postgres="echo 'postgres (PostgreSQL) 16.1'")
    assert find_programs() == good


def test_existing_data_gets_its_own_version_whatever_the_folder_is_called(install):
    own = install("98beta1")
    install("99.1")
    assert find_programs("98") == own
    with pytest.raises(errors.ConfigurationError, match=r"PostgreSQL 97, which made.*version 99"):
        find_programs("97")


@pytest.mark.parametrize(
    ("scripts", "words"),
    [({}, "it is version 14"), ({"postgres": "echo no libicu >&2; exit 127"}, "no libicu")],
)
def test_a_chosen_install_is_not_replaced_but_explained(install, monkeypatch, scripts, words):
    monkeypatch.setenv("TREERING_POSTGRES_BIN", str(install("14.9", **scripts)))
    with pytest.raises(errors.ConfigurationError, match=f"15 or later.*{words}.*Correct or unset"):
        find_programs()
