Kitchen:Root:
  superTypes:
    Neos.ContentRepository:Root: true

Kitchen:Recipe:
  properties:
    blurb: {type: string}
    cook: {type: string}
