"""The code that the flows of the tests of nightly loads name."""

from tests.flows.extensions import hold_in_process
from treering.flows import Content


def shout_title(content):
    values = content.instance["Shop:Product"]
    values["title"] = values["title"].upper()
    return content


def change_nothing():
    pass


def add_label(content):
    for each in content:
        each.instance["label"] = f"No. {each.instance['id']}"


def split_parts(content):
    if content.instance["parts"] == "bad":
        raise ValueError("no bad parts")
    for part in content.instance["parts"].split():
        yield Content(f"/chain/{part}", {"name": part})


def copy_stored(content, database):
    for each in content:
        stored = database.get(each.uri)
        if stored and stored.instance["Shop:Product"] != each.instance["Shop:Product"]:
            stored.uri += ".old"
            database.insert(stored)


def note_dry_run(content, database, options):
    for each in content:
        database.insert(Content(f"/noted{each.uri}", {"dry": options.get("dryRun", False)}))


def hold_if_asked(content):
    if content[0].instance["title"] == "hold":
        hold_in_process()


def save_card(content, database):
    for each in content:
        values = {"title": each.instance["Shop:Product"]["title"]}
        instance = {"info": {"title": "Shop:Product"}, "Shop:Product": values}
        database.insert(Content(each.uri.replace(".json", "-card.json"), instance))


def save_note(content, database):
    for each in content:
        stored = database.get(each.uri)
        stored.instance["Shop:Product"]["note"] = "seen"
        database.insert(stored)


def look_at_stored(content, database):
    for each in content:
        database.get(each.uri)
    database.insert(Content("/last-batch", {"size": len(content)}))


def keep_history(content, database):
    for each in content:
        if stored := database.get(each.uri):
            database.insert(Content(f"/history{each.uri}", {"was": stored.instance}))
