Shop:Customers:
  superTypes:
    Neos.ContentRepository:Root: true

Shop:Customer:
  superTypes:
    Treering:FlowDocument: true
  properties:
    number: {type: string}
    email: {type: string}
    city: {type: string}
