repositories:
  default:
    nodeTypes: [NodeTypes.yaml]
    documentType: Blog:Page
    commandHooks:
      readingTime:
        class: blog_hooks:ReadingTime
        options:
          wordsPerMinute: 200
    projections:
      contentGraph:
        catchUpHooks:
          auditLog:
            class: blog_hooks:AuditLog
            onError: halt
      activity: blog_hooks:Activity
