repositories:
  default:
    nodeTypes: [NodeTypes.yaml]
    documentType: Island:Document
    dimensions:
      language:
        values:
          en:
            label: English
            specializations:
              de: {label: Deutsch}
    projections:
      urls:
        options: {suffix: "", shortcutType: "Island:Shortcut"}
