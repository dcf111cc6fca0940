// Writes two pages, caches them, edits one, and drops from the cache what the flushes name.
import { randomUUID } from "node:crypto";
import { promisify } from "node:util";

import grpc from "@grpc/grpc-js";

import { connect, fromStruct, toStruct, v1 } from "./treering.js";

const {
  TREERING_COMMAND_ADDRESS: commandAddress = "127.0.0.1:7410",
  TREERING_WORKER_ADDRESS: workerAddress = "127.0.0.1:7411",
} = process.env;
const commandService = connect(v1.CommandService, commandAddress);
const queryService = connect(v1.QueryService, workerAddress);
const flushService = connect(v1.FlushService, workerAddress);

function call(stub, method, request) {
  return promisify(stub[method]).call(stub, request, { deadline: Date.now() + 30_000 });
}

// To retry after UNAVAILABLE, send the same request id again.
function send(...commands) {
  return call(commandService, "send", { commands, requestId: randomUUID() });
}

// The worker answers once it has reached that write, so a client reads its own writes.
async function readPage(id, { position, stamp }) {
  const request = { scope: { minPosition: position, minStamp: stamp }, nodeAggregateId: id };
  const { node, read } = await call(queryService, "findNodeById", request);
  console.log(`read ${id}: ${JSON.stringify(fromStruct(node.properties))}`);
  return read;
}

function createPage(id, properties) {
  return {
    createNodeAggregateWithNode: {
      nodeAggregateId: id,
      nodeTypeName: "Harbour:Page",
      parentNodeAggregateId: "site",
      originDimensionSpacePoint: {},
      initialPropertyValues: toStruct(properties),
    },
  };
}

function edit(id, properties) {
  return {
    setNodeProperties: {
      nodeAggregateId: id,
      originDimensionSpacePoint: {},
      propertyValues: toStruct(properties),
    },
  };
}

const created = await send(
  { createRootNodeAggregateWithNode: { nodeAggregateId: "site", nodeTypeName: "Harbour:Site" } },
  createPage("ferries", { title: "Ferries", note: "To do", stops: ["North pier"] }),
  createPage("market", { title: "Fish market", fee: 0, indoors: false, hours: { from: 6.5 } }),
);
console.log(`wrote up to position ${created.position}`);

const cache = new Map();
for (const id of ["ferries", "market"]) cache.set(id, await readPage(id, created));

const flushes = flushService.streamFlushes({ afterPosition: created.position, follow: true });
const edited = await send(edit("ferries", { title: "Ferries to the Islands", note: null }));

// A real cache follows for ever, and reconnects with the last `sequence` as `afterSequence`.
for await (const response of flushes) {
  for (const flush of response.flushes) {
    for (const [id, { cacheTags }] of cache) {
      if (flush.everything || cacheTags.some((tag) => flush.tags.includes(tag))) {
        cache.delete(id);
        console.log(`flushed ${id} at position ${flush.position}`);
      }
    }
  }
  if (!cache.has("ferries")) break;
}
flushes.on("error", () => {}).cancel(); // Cancelling ends the stream with an error.
console.log(`still cached: ${[...cache.keys()].join(", ")}`);
await readPage("ferries", edited);

try {
  await send(edit("ferries", { title: " " }));
} catch (error) {
  console.log(`refused with ${grpc.status[error.code]}: ${error.details}`);
}
