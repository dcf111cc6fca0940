repositories:
  default:
    nodeTypes: [NodeTypes.yaml]
    documentType: Harbour:Page
    dimensions:
      language:
        values:
          en:
            specializations:
              de: {}
    projections:
      contentGraph:
        catchUpHooks:
          titleWatcher: hooks:TitleWatcher
