"""Follows docs/coming-from-data-hub.md: writes its files, and types its command."""

import pytest

from command_service.flows.loading import load_flows
from tests.manual import ROOT, snippets
from treering._server.config.configuration import load_configuration
from treering.errors import ConfigurationError
from treering.flows import Query
from treering.testing import DevProcess

PAGE = "docs/coming-from-data-hub.md"


def write(folder, texts):
    (folder / "flows").mkdir()
    for text in texts:
        (folder / text.split()[1]).write_text(text)


def test_one_start_lists_all_that_the_original_flow_has_to_change(tmp_path):
    write(tmp_path, snippets(PAGE, "yaml")[:2])
    (tmp_path / "flows/guests.json").write_text(snippets(PAGE, "json")[0])
    with pytest.raises(ConfigurationError) as refusal:
        load_flows(load_configuration(tmp_path / "treering.yaml").repositories["default"])

    lines = [each.partition("guests.json: ")[2] for each in str(refusal.value).splitlines()[1:]]
    assert set(snippets(PAGE, "text")[0].splitlines()) < set(lines)
    assert f"the {len(lines)} lines" in (ROOT / PAGE).read_text()
    assert not [each for each in lines if "unknown" in each]


@pytest.mark.slow
def test_the_ported_flow_merges_guests_and_archives_what_changes(treering, tmp_path):
    write(tmp_path, snippets(PAGE, "yaml") + snippets(PAGE, "python"))
    (tmp_path / "newsletter").mkdir()
    (tmp_path / "newsletter/17.json").write_text(snippets(PAGE, "json")[1])
    _, *command, bookings, newsletter = snippets(PAGE, "sh")[0].split()
    rows = snippets(PAGE, "csv")[0]

    with DevProcess(tmp_path / "treering.yaml", database_url=treering.empty_database()) as dev:

        def instances(database, collection):
            found = dev.client.flows.documents(database, Query(collections=[collection]))
            return [each.instance for each in found]

        for text in (rows, rows.replace(",12\n", ",14\n")):
            (tmp_path / bookings).write_text(text)
            result = dev.run(*command, tmp_path / bookings, tmp_path / newsletter)
            assert result.returncode == 0, result.stdout + result.stderr

        (regular,) = (each["Hotel:Guest"] for each in instances("final", "Regulars"))
        assert (regular["phone"], regular["nights"]) == ("+4755501234", 14)
        mastered = instances("final", "sm-Hotel:Guest-mastered")
        names = sorted(each["Hotel:Guest"]["name"] for each in mastered)
        assert names == ["Ingrid Berg", "Jon Dahl", "Mia Lund"]
        assert [each["nights"] for each in instances("staging", "Archive")] == ["12"]
