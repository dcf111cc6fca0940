Island:Sites:
  superTypes: {Neos.ContentRepository:Root: true}

Island:Document:
  abstract: true
  properties:
    title: {type: string}
    uriPathSegment: {type: string}

Island:Page:
  superTypes: {Island:Document: true}
  properties:
    teaser: {type: string}
  childNodes:
    main: {type: Island:Area}

Island:Shortcut:
  superTypes: {Island:Document: true}
  properties:
    targetMode: {type: string}
    target: {type: string}

Island:Area: {}

Island:Text:
  properties:
    # Plain text, with links as [label](node://id).
    text: {type: string}
