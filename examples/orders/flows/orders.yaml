name: orders
description: Loads orders. An interceptor archives earlier versions, together with the batch.
steps:
  "1":
    name: ingestOrders
    stepDefinitionType: ingestion
    sourceFormat: csv
    outputURIPrefix: /shop/orders/
    collections: [Orders]
    permissions: clerk,read,clerk,update
    interceptors:
      - path: archiving:interceptor
        when: beforeContentPersisted
        vars: {archiveCollection: OrderArchive}
