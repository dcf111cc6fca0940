services:
  index:
    class: search:Index

repositories:
  default:
    nodeTypes: [NodeTypes.yaml]
    documentType: Harbour:Page
    subscribers:
      search:
        callback: search:update_index
        events:
          content: [after_add, after_edit, after_delete]
        watch:
          nodeTypes: Harbour:Page
          # Disabling a page takes the pages below it out of the index too.
          descendants: true
        sendExisting: true
      newsletter:
        callback: search:always_fail
        events:
          content: [after_publish]
        attempts: 2
        retryDelay: 100ms
