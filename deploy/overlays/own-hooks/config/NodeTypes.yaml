Site:Root:
  superTypes:
    Neos.ContentRepository:Root: true

Site:Page:
  properties:
    title:
      type: string
    slug:
      type: string
