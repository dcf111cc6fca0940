Harbour:Site:
  superTypes:
    Neos.ContentRepository:Root: true

Harbour:Page:
  properties:
    title: {type: string}
    slug: {type: string}
    note: {type: string}
    fee: {type: integer}
    indoors: {type: boolean}
    stops: {type: array}
    hours: {type: array}
