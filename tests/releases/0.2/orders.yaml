name: orders
steps:
  "1":
    name: ingest
    stepDefinitionType: ingestion
    sourceFormat: csv
    key: id
    collections: [Orders]
    permissions: clerk,read
