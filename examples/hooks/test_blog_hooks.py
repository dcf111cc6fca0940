from pathlib import Path

from treering import Point, commands


def test_a_new_page_gets_its_reading_time_and_is_audited(treering):
    blog = treering(Path(__file__).with_name("treering.yaml"))

    blog.send(
        commands.CreateRootNodeAggregateWithNode(node_aggregate_id="b", node_type_name="Blog:Root"),
        commands.CreateNodeAggregateWithNode(
            node_aggregate_id="tides",
            node_type_name="Blog:Page",
            origin_dimension_space_point=Point(),
            parent_node_aggregate_id="b",
            initial_property_values={"text": "word " * 201},
        ),
        author="editor",
    )

    assert blog.client.subgraph(Point()).find_node_by_id("tides").properties["readingMinutes"] == 2
    assert blog.sql("SELECT author, page, change FROM audit_log") == [
        ("editor", "tides", "created")
    ]
