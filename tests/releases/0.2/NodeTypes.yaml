Site:Root:
  superTypes: {Neos.ContentRepository:Root: true}

Site:Page:
  properties:
    title: {type: string}
    uriPathSegment: {type: string}
    image: {type: Asset}
    data: {type: array}
  references:
    related:
      properties: {note: {type: string}}
  childNodes:
    main: {type: Site:Area}

Site:Area: {}

Site:Text:
  properties:
    text: {type: string}
