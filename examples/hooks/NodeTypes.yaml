Blog:Root:
  superTypes:
    Neos.ContentRepository:Root: true

Blog:Page:
  properties:
    title:
      type: string
    text:
      type: string
    readingMinutes:
      type: integer
