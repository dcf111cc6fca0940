migration:
  - filters:
      - type: NodeType
        settings: {nodeType: 'Site:Text'}
    transformations:
      - type: ChangePropertyValue
        settings: {property: text, search: seven, replace: eight}
