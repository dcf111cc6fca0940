"""Random tables, saved in random ways and loaded night after night, with edits in between.

The model keeps the last rows themselves, where the service has digests. TREERING_SEEDS=50 tries
more histories.
"""

import copy
import os
from dataclasses import dataclass, field
from datetime import date
from random import Random

import pytest

from tests.flows.lanes import PRODUCT, Lane, lane, start, values_of
from tests.flows.saving import saved
from tests.site import DE, EN, discard, edit, publish, vary
from treering.flows import JobStatus, Query

SEEDS = range(int(os.environ.get("TREERING_SEEDS", "2")))
NIGHTS = 8
TEXTS = [None, "Lamp", "Café", 'A 5" disk', "a, b; c | d", "<R&D>", "Two\nlines", "007", "=1+1"]
VALUES = {
    "title": TEXTS,
    "titel": [None, None, *TEXTS],
    "note": TEXTS,
    "price": [None, 0.5, 12.0, 1234.25],
    "since": [None, date(2031, 5, 4), date(2031, 12, 25)],
    "sizes": [None, "S", "S L", "M L"],
}
PROPERTIES = ("title", "note", "price", "since")
# The source is the master of this one.
MASTERED = "since"


def flow_of(name):
    sizes = {
        "targetEntityType": PRODUCT,
        "expressionContext": "split(sizes, ' ')",
        "uriExpression": f"concat('/{name}/', @, '.json')",
        "properties": {"sku": "@"},
    }
    return lane(
        name,
        {x: x for x in PROPERTIES} | {MASTERED: {"sourcedFrom": MASTERED, "overwrite": "always"}},
        loading={"onMissing": "disable", "maxMissingShare": 1, "batchSize": 4},
        variants=[{"point": DE, "properties": {"title": "titel"}}],
        relatedEntityMappings=[sizes],
        batchSize=3,
    )


@pytest.fixture(scope="module")
def shop(shared, tmp_path_factory):
    flows = {k: v for seed in SEEDS for k, v in flow_of(f"seed-{seed}").items()}
    return start(shared, tmp_path_factory.mktemp("nights"), flows)


def as_stored(value):
    return f"{value}T00:00:00+00:00" if isinstance(value, date) else value


@dataclass
class Model:
    # By key and language, each property's value.
    entities: dict = field(default_factory=dict)
    last_rows: dict = field(default_factory=dict)
    live: set = field(default_factory=set)

    def load(self, rows):
        """Returns the differences."""
        differences, self.live = set(), set()
        for key, row in rows.items():
            row = {name: as_stored(value) for name, value in row.items()}
            self.entities.setdefault(key, {"en": {name: row[name] for name in PROPERTIES}})
            differences |= {(key, *x) for x in self._update(key, row, self.last_rows.get(key, row))}
            self.last_rows[key] = row
            sizes = (row["sizes"] or "").split()
            self.entities |= {each: {"en": {"sku": each}} for each in sizes}
            self.live |= {key, *sizes}
        return differences

    def _update(self, key, row, last):
        english, german = self.entities[key]["en"], self.entities[key].get("de")

        def offer(language, values, name, column, is_own=True):
            if values[name] == row[column]:
                return
            is_edited = values[name] != last[column]
            wins = not is_edited or name == MASTERED or (is_own and row[column] != last[column])
            if is_edited:
                yield language, name, values[name], row[column], wins
            if wins:
                values[name] = row[column]

        for name in PROPERTIES:
            is_copy = german and german[name] == english[name]
            yield from offer("en", english, name, name)
            if german and name == "title":
                yield from offer("de", german, name, "titel")
            elif is_copy:
                german[name] = english[name]
            elif german:
                yield from offer("de", german, name, name, is_own=False)
        if not german and row["titel"]:
            self.entities[key]["de"] = english | {"title": row["titel"]}

    def shown(self):
        return {
            key: (
                key in self.live,
                {x: {k: v for k, v in y.items() if v is not None} for x, y in languages.items()},
            )
            for key, languages in self.entities.items()
        }


def key_of(uri):
    return uri.rpartition("/")[2].removesuffix(".json")


def shown(site, database="final"):
    query = Query(metadata={"createdInFlow": site.name})
    return {
        key_of(x.uri): ("treering-missing" not in x.context.collections, values_of(x))
        for x in site.shop.flows.documents(database, query)
    }


def change_source(random, rows):
    for key in (f"P{n}" for n in range(2, 7)):
        if random.random() < 0.2 and not rows.pop(key, None):
            rows[key] = random_row(random, key)
    for row in rows.values():
        for name in random.sample(sorted(VALUES), random.choice([0, 0, 1, 2])):
            row[name] = random.choice(VALUES[name])


def random_row(random, key):
    return {"id": key} | {name: random.choice(values) for name, values in VALUES.items()}


def make_edits(random, site, model):
    commands = []
    for key in random.choices(sorted(model.last_rows), k=4) if model.last_rows else ():
        languages, point = model.entities[key], random.choice([EN, DE])
        if point["language"] not in languages:
            commands.append(vary(site.id(key), DE))
            languages["de"] = dict(languages["en"])
        name = random.choice(PROPERTIES)
        value = languages[point["language"]][name] = as_stored(random.choice(VALUES[name]))
        commands.append(edit(site.id(key), at=point, **{name: value}))
    if commands:
        site.send(*commands)


def load(random, site, rows, columns=("id", *VALUES), **options):
    name, data, reading = saved(random, list(columns), list(rows.values()))
    options["options"] = {"stepOptions": {"1": reading}}
    return site.shop.flows.run(site.name, [site.shop.file(data, name)], **options)


def reported(site, job):
    assert job.status is JobStatus.FINISHED, site.shop.errors(job)
    return {
        (
            key_of(x.uri),
            x.point["language"],
            x.property,
            x.editors_value,
            x.source_value,
            x.overwritten,
        )
        for x in site.shop.flows.differences(job.job_id)
    }


def check_preview(preview, before, after):
    retired = {key for key in before if before[key][0] and not after[key][0]}
    changed = {key for key in before if before[key] != after[key]} - retired
    for tally, expected in [
        (preview.created, after.keys() - before.keys()),
        (preview.changed, changed),
        (preview.retired, retired),
    ]:
        assert (tally.count, set(map(key_of, tally.sample))) == (len(expected), expected)


@pytest.mark.slow
@pytest.mark.parametrize("seed", SEEDS)
def test_the_site_holds_what_a_plain_model_does(shop, seed):
    random, site, model = Random(seed), Lane(shop, f"seed-{seed}"), Model()
    rows = {f"P{n}": random_row(random, f"P{n}") for n in range(5)}
    for night in range(NIGHTS):
        before, loaded = model.shown(), copy.deepcopy(model)
        differences = loaded.load(rows)
        kind = random.choice(["live", "live", "live", "dry", "published", "discarded", "column"])
        if kind == "dry":
            job = load(random, site, rows, dry_run=True)
            check_preview(job.preview, before, loaded.shown())
        elif kind == "column":
            columns = ["id", *(each for each in VALUES if each != "price")]
            job = load(random, site, rows, columns, workspace_name=site.name)
            assert "No record has `price`" in shop.errors(job)[0]
            drafted = shown(site, site.name)
            assert all(drafted[key][1] == before[key][1] for key in drafted), night
            site.send(discard(site.name))
            differences = None
        else:
            workspace = "" if kind == "live" else site.name
            job = load(random, site, rows, workspace_name=workspace)
            if workspace:
                assert shown(site, workspace) == loaded.shown(), night
                site.send((publish if kind == "published" else discard)(workspace))
            model = model if kind == "discarded" else loaded
        assert differences is None or reported(site, job) == differences, night
        assert shown(site) == model.shown(), night
        make_edits(random, site, model)
        change_source(random, rows)
