comments: German falls back to English
migration:
  - transformations:
      - type: AddDimensionShineThrough
        settings: {from: {language: en}, to: {language: de}}
