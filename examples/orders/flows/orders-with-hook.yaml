name: ordersWithHook
description: Loads orders. A custom hook archives the stored versions of those that come again.
steps:
  "1":
    name: ingestOrders
    stepDefinitionType: ingestion
    sourceFormat: csv
    outputURIPrefix: /orders/
    collections: [IngestOrders]
    permissions: clerk,read,clerk,update
    customHook:
      module: archiving:hook
      parameters: {archiveCollection: Archive}
