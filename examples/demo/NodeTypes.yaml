Harbour:Sites:
  superTypes:
    Neos.ContentRepository:Root: true

Harbour:Page:
  properties:
    title:
      type: string
  references:
    seeAlso: {}
  childNodes:
    main:
      type: Harbour:Content
  constraints:
    nodeTypes:
      '*': false
      Harbour:Page: true

Harbour:Content:
  constraints:
    nodeTypes:
      '*': false
      Harbour:Text: true

Harbour:Text:
  properties:
    text:
      type: string
