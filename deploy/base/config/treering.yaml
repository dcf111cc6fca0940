repositories:
  default:
    nodeTypes: [NodeTypes.yaml]
    documentType: Site:Page
