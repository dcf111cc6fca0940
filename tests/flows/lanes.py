"""For tests that share a shop: each has a flow of its own, whose URIs begin with its name."""

from tests.flows.shop import NODE_TYPES, ROOT, Shop, flow, ingest, mapping, write_flows
from treering.flows import JobStatus, document_id

PRODUCT = "Shop:Product"


def start(shared, folder, flows, **settings):
    sandbox = shared(node_types=NODE_TYPES, **write_flows(folder, flows), **settings)
    sandbox.client.send(ROOT)
    return Shop(sandbox, folder)


def lane(name, properties, *more_steps, loading=None, entity=PRODUCT, **mapping_keys):
    load = ingest(collections=[name], outputURIPrefix=f"/{name}/", **loading or {})
    keys = {"sourceQuery": {"collections": [name]}} | mapping_keys
    return {name: flow(load, mapping(entity, properties, **keys), *more_steps)}


class Lane:
    def __init__(self, shop, name, file="data.csv"):
        self.shop = shop
        self.name = name
        self.send = shop.client.send
        self._file = file

    def id(self, key):
        return document_id(f"/{self.name}/{key}.json")

    def run(self, text, **options):
        return self.shop.flows.run(self.name, [self.shop.file(text, self._file)], **options)

    def load(self, text, **options):
        """Returns the differences."""
        job = self.run(text, **options)
        assert job.status is JobStatus.FINISHED, self.shop.errors(job)
        return self.differences(job)

    def differences(self, job):
        return [
            (x.point["language"], x.property, x.editors_value, x.source_value, x.overwritten)
            for x in self.shop.flows.differences(job.job_id)
        ]

    def values(self, key, language="en", database="final"):
        uri = key if str(key).startswith("/") else f"/{self.name}/{key}.json"
        return values_of(self.shop.documents(database)[uri]).get(language)

    def live(self):
        """The rest of the URI of each entity that is not retired."""
        return {
            uri.removeprefix(f"/{self.name}/")
            for uri, each in self.shop.documents("final").items()
            if uri.startswith(f"/{self.name}/")
            and "treering-missing" not in each.context.collections
        }


def values_of(entity):
    """By language."""
    instance = entity.instance
    variants = {x["point"]["language"]: x["properties"] for x in instance["variants"]}
    return {"en": instance[instance["info"]["title"]]} | variants
