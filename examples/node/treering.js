// Treering's services, loaded from protos/, and plain objects to and from google.protobuf.Struct.
import { readFileSync } from "node:fs";
import { fileURLToPath } from "node:url";

import grpc from "@grpc/grpc-js";
import protoLoader from "@grpc/proto-loader";

const definitions = protoLoader.loadSync(
  ["command", "command_hook", "flush", "query"].map((name) => `treering/v1/${name}_service.proto`),
  {
    includeDirs: [fileURLToPath(new URL("../../protos", import.meta.url))],
    longs: Number, // Positions, stamps and sequences stay below 2^53.
    enums: String,
    defaults: true,
    oneofs: true,
  },
);

export const v1 = grpc.loadPackageDefinition(definitions).treering.v1;

/** A stub that takes its token and its certificate authority from the environment. */
export function connect(Service, address) {
  const { TREERING_TOKEN: token, TREERING_CA_FILE: authority } = process.env;
  const credentials = authority
    ? grpc.credentials.createSsl(readFileSync(authority))
    : grpc.credentials.createInsecure();
  const addToken = (options, nextCall) =>
    new grpc.InterceptingCall(nextCall(options), {
      start(metadata, listener, next) {
        metadata.set("authorization", `Bearer ${token}`);
        next(metadata, listener);
      },
    });
  return new Service(address, credentials, { interceptors: token ? [addToken] : [] });
}

export function toStruct(object) {
  return { fields: mapValues(object, toValue) };
}

export function fromStruct(struct) {
  return mapValues(struct?.fields ?? {}, fromValue);
}

function toValue(value) {
  if (value === null) return { nullValue: "NULL_VALUE" };
  if (Array.isArray(value)) return { listValue: { values: value.map(toValue) } };
  switch (typeof value) {
    case "string":
      return { stringValue: value };
    case "number":
      return { numberValue: value };
    case "boolean":
      return { boolValue: value };
    case "object":
      return value instanceof Date ? toValue(value.toISOString()) : { structValue: toStruct(value) };
    default:
      throw new TypeError(`A property cannot hold a value of the type ${typeof value}.`);
  }
}

function fromValue(value) {
  switch (value.kind) {
    case "nullValue":
      return null;
    case "listValue":
      return value.listValue.values.map(fromValue);
    case "structValue":
      return fromStruct(value.structValue);
    default:
      return value[value.kind];
  }
}

function mapValues(object, convert) {
  return Object.fromEntries(Object.entries(object).map(([key, value]) => [key, convert(value)]));
}
