repositories:
  default:
    nodeTypes: [NodeTypes.yaml]
    documentType: News:Page
