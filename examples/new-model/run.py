"""Takes a site with open drafts through a rename, a split, a new tethered child and a language."""

from pathlib import Path

from treering import Client, Point, commands
from treering.testing import DevProcess, scratch_folder

HERE = Path(__file__).parent
ENGLISH, GERMAN = Point(language="en"), Point(language="de")


def step(text: str) -> None:
    print(f"\n== {text}", flush=True)


def treering(dev: DevProcess, *arguments: str, exits_with: int = 0) -> None:
    print(f"$ treering {' '.join(arguments).replace(f'{HERE}/', '')}")
    done = dev.run(*arguments)
    print(done.stdout + done.stderr, end="")
    assert done.returncode == exits_with


def recipe(id_: str, workspace: str, **values: str) -> commands.Command:
    return commands.CreateNodeAggregateWithNode(
        workspace_name=workspace,
        node_aggregate_id=id_,
        node_type_name="Kitchen:Recipe",
        origin_dimension_space_point=ENGLISH,
        parent_node_aggregate_id="kitchen",
        initial_property_values=values,
    )


def fill(client: Client) -> None:
    client.send(
        commands.CreateRootNodeAggregateWithNode(
            node_aggregate_id="kitchen", node_type_name="Kitchen:Root"
        ),
        recipe("soup", "live", blurb="Warm", cook="Mary Ann Evans"),
        commands.CreateWorkspace(workspace_name="desk", base_workspace_name="live"),
    )
    edit = commands.SetNodeProperties(
        workspace_name="desk",
        node_aggregate_id="soup",
        origin_dimension_space_point=ENGLISH,
        property_values={"blurb": "Warm and quick"},
    )
    client.send(edit, author="editor")
    client.send(
        commands.CreateWorkspace(workspace_name="intern", base_workspace_name="desk"),
        recipe("bread", "intern", blurb="Crusty", cook="Isabella Beeton"),
        author="intern",
    )


with scratch_folder() as data:
    step(
        "The old model: a recipe, an edit in the draft `desk`, and a new recipe in a draft on that"
    )
    with DevProcess(HERE / "before/treering.yaml", data) as dev:
        fill(dev.client)

    step("The new model is deployed, and the content no longer fits")
    with DevProcess(HERE / "after/treering.yaml", data) as dev:
        treering(dev, "check", "--model", exits_with=1)

        step("Migrations move the values, and bring the language")
        treering(dev, "migrate", f"{HERE}/migrations", "--dry-run")
        treering(dev, "migrate", f"{HERE}/migrations")

        step("A repair adds the tethered child")
        treering(dev, "check", "--model", "--fix", "--publish")

        step("The editors publish what they had written before all this")
        dev.client.send(
            commands.PublishWorkspace(workspace_name="intern", rebase=True),
            commands.PublishWorkspace(workspace_name="desk", rebase=True),
        )
        german = dev.client.subgraph(GERMAN)
        recipes = {each.id: each.properties for each in german.find_child_nodes("kitchen")}
        for id_, values in recipes.items():
            print(f"{id_} in German: {values}")
            assert german.find_node_by_path(id_, "steps")
        assert recipes == {
            "soup": {"summary": "Warm and quick", "firstName": "Mary Ann", "lastName": "Evans"},
            "bread": {"summary": "Crusty", "firstName": "Isabella", "lastName": "Beeton"},
        }
        assert [x.author for _, x in dev.client.history("soup")][-1] == "editor"
        treering(dev, "check", "--model")
