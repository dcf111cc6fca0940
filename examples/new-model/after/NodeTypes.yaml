Kitchen:Root:
  superTypes:
    Neos.ContentRepository:Root: true

Kitchen:Recipe:
  properties:
    summary: {type: string}
    firstName: {type: string}
    lastName: {type: string}
  childNodes:
    steps: {type: 'Kitchen:Steps'}

Kitchen:Steps: {}
