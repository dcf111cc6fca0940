// A remote command hook: it keeps a page's slug in step with its title, and refuses a blank title.
import grpc from "@grpc/grpc-js";

import { fromStruct, toStruct, v1 } from "./treering.js";

function beforeHandle({ commands, options }) {
  const { separator = "-" } = fromStruct(options);
  for (const { createNodeAggregateWithNode, setNodeProperties } of commands) {
    const values =
      createNodeAggregateWithNode?.initialPropertyValues ?? setNodeProperties?.propertyValues;
    const { title } = fromStruct(values);
    if (typeof title !== "string") continue;
    const words = title.toLowerCase().match(/[\p{L}\p{N}]+/gu);
    if (!words) return { refusal: "A title needs a letter or a digit." };
    Object.assign(values.fields, toStruct({ slug: words.join(separator) }).fields);
  }
  return { commands };
}

const server = new grpc.Server();
server.addService(v1.CommandHookService.service, {
  beforeHandle: (call, respond) => respond(null, beforeHandle(call.request)),
});
const address = process.argv[2] ?? "127.0.0.1:50051";
server.bindAsync(address, grpc.ServerCredentials.createInsecure(), (error, port) => {
  if (error) throw error;
  console.log(`listening on port ${port}`);
});
