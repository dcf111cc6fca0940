version: v2
lint:
  use: [STANDARD]
  # SendEach is Send on a stream, so it has the same messages.
  ignore_only:
    RPC_REQUEST_RESPONSE_UNIQUE: [treering/v1/command_service.proto]
    RPC_REQUEST_STANDARD_NAME: [treering/v1/command_service.proto]
    RPC_RESPONSE_STANDARD_NAME: [treering/v1/command_service.proto]
breaking:
  use: [FILE]
