repositories:
  default:
    nodeTypes: [NodeTypes.yaml]
    documentType: Kitchen:Recipe
    dimensions:
      language:
        values:
          en: {}
