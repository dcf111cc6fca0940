comments: Pages have a title in place of a headline
migration:
  - filters:
      - type: NodeType
        settings: {nodeType: 'Site:Page'}
    transformations:
      - type: RenameProperty
        settings: {from: headline, to: title}
