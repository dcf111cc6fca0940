repositories:
  default:
    nodeTypes: [NodeTypes.yaml]
    documentType: Site:Page
    dimensions:
      language:
        values:
          en: {specializations: {de: {}}}
          fr: {}
    # So that the stored past can be read whenever the test runs.
    historyWindow: 36500d
    flows: [orders.yaml]
    commandHooks:
      segments: hooks_0_2:Segments
    projections:
      contentGraph:
        catchUpHooks:
          audit: {class: "hooks_0_2:Audit", watch: {workspaces: [live], nodeTypes: "Site:Page"}}
          failing: hooks_0_2:FailsOnRemoval
    subscribers:
      search:
        events: {content: [after_edit], shop: [ordered]}
        attempts: 1
