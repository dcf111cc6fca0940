comments: Recipes get a summary, and their cooks a first and a last name
migration:
  - filters:
      - type: NodeType
        settings: {nodeType: 'Kitchen:Recipe'}
    transformations:
      - type: RenameProperty
        settings: {from: blurb, to: summary}
      - type: names:split
        settings: {whole: cook}
