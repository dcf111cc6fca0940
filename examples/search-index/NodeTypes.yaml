Harbour:Sites:
  superTypes:
    Neos.ContentRepository:Root: true

Harbour:Page:
  properties:
    title:
      type: string
    text:
      type: string
