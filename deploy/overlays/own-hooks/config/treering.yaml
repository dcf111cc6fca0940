repositories:
  default:
    nodeTypes: [NodeTypes.yaml]
    documentType: Site:Page
    commandHooks:
      slugs: site_hooks.slugs:Slugs
    projections:
      contentGraph:
        catchUpHooks:
          announcer: announcing:Announcer
