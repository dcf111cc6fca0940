News:Root:
  superTypes:
    Neos.ContentRepository:Root: true

News:Page:
  superTypes:
    Neos.TimeableNodeVisibility:Timeable: true
  properties:
    title:
      type: string
