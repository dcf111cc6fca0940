name: customers
description: Makes customers of the orders, and merges those who share an address.
workspace: review
steps:
  "1":
    name: mapCustomers
    stepDefinitionType: mapping
    sourceQuery: {collections: [Orders]}
    targetEntityType: Shop:Customer
    parent: customers
    uriExpression: concat('/customers/', customer, '.json')
    properties:
      number: {sourcedFrom: customer}
      email: {sourcedFrom: lower(email)}
      city: {sourcedFrom: city}
  "2":
    name: masterCustomers
    stepDefinitionType: mastering
    targetEntityType: Shop:Customer
    matchOptions:
      matchRulesets:
        - weight: 10
          matchRules: [{entityPropertyPath: email, matchType: exact}]
      thresholds:
        - {score: 10, action: merge}
    mergeOptions:
      mergeRules:
        - {entityPropertyPath: city, maxValues: 1, priorityOrder: {lengthWeight: 1}}
