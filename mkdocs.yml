# The manual as a site. `scripts/build-manual` builds it.
site_name: Treering
site_dir: build/manual
use_directory_urls: false

strict: true
validation:
  omitted_files: warn
  absolute_links: warn
  unrecognized_links: warn
  anchors: warn
not_in_nav: /source/

theme:
  name: material
  font: false
  features: [content.code.copy, navigation.sections]

hooks:
  - scripts/manual/repository_links.py
  - scripts/manual/rpc_reference.py

plugins:
  - search
  - mkdocstrings:
      handlers:
        python:
          options:
            filters: ["!^_", "!^T$"]
            inherited_members: true
            members_order: source
            merge_init_into_class: true
            separate_signature: true
            show_if_no_docstring: true
            show_root_heading: true
            show_signature_annotations: true
            signature_crossrefs: true

markdown_extensions:
  - pymdownx.highlight
  - pymdownx.superfences
  - toc:
      permalink: true
      toc_depth: 3
      # The anchors that the pages have in the repository.
      slugify: !!python/object/apply:pymdownx.slugs.slugify {kwds: {case: lower}}

nav:
  - Start:
      - index.md
      - why.md
      - tutorial.md
      - website.md
      - coming-from-neos.md
      - coming-from-data-hub.md
  - Write and read:
      - content-model.md
      - commands.md
      - queries.md
      - reading-a-page.md
      - urls.md
      - assets.md
      - async.md
      - http.md
      - other-languages.md
  - Edit:
      - workspaces.md
      - pages.md
      - scheduling.md
      - going-back.md
      - trash.md
      - validation.md
      - changing-the-model.md
      - migrations.md
  - Extend:
      - hooks.md
      - remote-hooks.md
      - explain.md
      - caching.md
      - purging.md
      - queue.md
      - flows.md
      - flow-reference.md
  - Run:
      - operating.md
      - access.md
      - kubernetes.md
      - staging.md
      - erasure.md
      - monitoring.md
  - Reference:
      - configuration.md
      - command-line.md
      - python-reference.md
      - rpc-reference.md
      - limits.md
      - glossary.md
  - Project:
      - architecture.md
      - performance.md
      - faults.md
      - contributing.md
      - changelog.md
