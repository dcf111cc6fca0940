// Writes, reads and follows flushes over HTTP, with the official Connect client. It needs only
// `fetch`, so the same calls work in a browser and in edge runtimes.
//
//   buf build protos --output treering.binpb
//   node connect.js treering.binpb http://127.0.0.1:7420 http://127.0.0.1:7421

import { randomUUID } from "node:crypto";
import { readFileSync } from "node:fs";

import { createFileRegistry, fromBinary } from "@bufbuild/protobuf";
import { FileDescriptorSetSchema } from "@bufbuild/protobuf/wkt";
import { Code, ConnectError, createClient } from "@connectrpc/connect";
import { createConnectTransport } from "@connectrpc/connect-web";

const [descriptors, commandUrl, workerUrl] = process.argv.slice(2);
// An application would rather import what protoc-gen-es generates, which has types.
const protos = createFileRegistry(fromBinary(FileDescriptorSetSchema, readFileSync(descriptors)));

const withToken = (next) => (request) => {
  const token = process.env.TREERING_TOKEN;
  if (token) request.header.set("authorization", `Bearer ${token}`);
  return next(request);
};

function connect(service, baseUrl) {
  const transport = createConnectTransport({ baseUrl, useHttpGet: true, interceptors: [withToken] });
  return createClient(protos.getService(`treering.v1.${service}`), transport);
}

const commandService = connect("CommandService", commandUrl);
const readService = connect("ReadService", workerUrl);
const flushService = connect("FlushService", workerUrl);

// The name of the `oneof` is `command`, and `case` names its field.
function send(name, value) {
  const commands = [{ command: { case: name, value } }];
  return commandService.send({ requestId: randomUUID(), commands });
}

function retitle(nodeAggregateId, title) {
  const propertyValues = { title };
  return send("setNodeProperties", { nodeAggregateId, originDimensionSpacePoint: {}, propertyValues });
}

async function readPage(nodeAggregateId, written) {
  const { read, results } = await readService.read({
    scope: { minPosition: written.position, minStamp: written.stamp },
    queries: { page: { query: { case: "findNodeById", value: { nodeAggregateId } } } },
  });
  console.log(`read ${nodeAggregateId}: ${results.page.node.properties.title}`);
  return read;
}

await send("createRootNodeAggregateWithNode", { nodeAggregateId: "site", nodeTypeName: "Harbour:Site" });
const created = await send("createNodeAggregateWithNode", {
  nodeAggregateId: "ferries",
  nodeTypeName: "Harbour:Page",
  parentNodeAggregateId: "site",
  originDimensionSpacePoint: {},
  initialPropertyValues: { title: "Ferries" },
});
const read = await readPage("ferries", created);

const leaving = new AbortController();
const start = { case: "afterPosition", value: read.position };
let edited;
for await (const { flushes } of flushService.streamFlushes({ start, follow: true }, leaving)) {
  // The first response comes at once, so the stream is open by now.
  edited ??= await retitle("ferries", "Fähren to the islands");
  const flush = flushes.find(({ tags }) => tags.some((tag) => read.cacheTags.includes(tag)));
  if (flush) {
    console.log(`flushed ferries at position ${flush.position}`);
    break;
  }
}
leaving.abort();
await readPage("ferries", edited);

try {
  await retitle("nowhere", "Lost");
} catch (thrown) {
  const error = ConnectError.from(thrown);
  const [refusal] = error.findDetails(protos.getMessage("treering.v1.Refusal"));
  console.log(`refused with ${Code[error.code]}: ${refusal.error}`);
}
