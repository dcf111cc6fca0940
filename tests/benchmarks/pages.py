"""A page of the measured site as a website shows it, read with one `Read`."""

from tests.benchmarks import site
from treering import HOME, PAGE, NodeFilter, Subgraph, Urls, ask

LINKS = 5
_PAGES = NodeFilter(node_types="Bench:Page")

THIS = ask(Subgraph.find_node_by_id, PAGE)
MENU = ask(Subgraph.find_child_nodes, HOME, _PAGES).only("title").with_urls()
BREADCRUMB = ask(Subgraph.find_ancestor_nodes, PAGE, "Bench:Page").only("title").with_urls()
CHILDREN = ask(Subgraph.find_child_nodes, PAGE, _PAGES).only("title").with_urls()
CONTENT = ask(Subgraph.find_subtree, f"{PAGE}/main").with_links()
LANGUAGES = ask(Urls.find_translations, PAGE)


def links(numbers, pages):
    """The commands that give each of these pages links to others, all over a site of `pages`."""
    for number in numbers:
        for index in range(LINKS):
            target = (7 * number + 191 * index + 1) % pages
            link = f'<a href="node://page-{target}">More</a>'
            yield site.edit(f"text-{number}-{index}", text=f"{site.TEXT} {link}")


def url_of(number):
    segments = []
    while number:
        segments.insert(0, f"page-{number}")
        number = (number - 1) // 10
    return f"/en/{'/'.join(segments)}.html" if segments else "/en"


def read_page(client, number, workspace="live"):
    """For a page that has got its `links`."""
    questions = (THIS, MENU, BREADCRUMB, CHILDREN, CONTENT, LANGUAGES)
    answers = client.read(*questions, url=url_of(number), workspace_name=workspace)
    assert answers[THIS].id == f"page-{number}"
    assert answers[MENU][0].url == "/en/page-1.html"
    assert 'href="/en' in answers[CONTENT][LINKS].node.properties["text"]
    return answers
