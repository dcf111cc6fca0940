repositories:
  default:
    nodeTypes: [NodeTypes.yaml]
    remoteCommandHooks:
      slugs:
        address: 127.0.0.1:50051
        commands: [CreateNodeAggregateWithNode, SetNodeProperties]
        timeout: 10s
        options:
          separator: _
