"""The values of `sourceFormat`."""

EXTENSIONS = {
    "csv": (".csv", ".tsv", ".psv"),
    "excel": (".xlsx", ".xlsm", ".xls"),
    "json": (".json",),
    "jsonl": (".jsonl", ".ndjson"),
    "xml": (".xml", ".xhtml"),
    "text": (".txt", ".md"),
}
# The options that only some formats have.
FORMATS_WITH = {
    "separator": ("csv",),
    "headerLine": ("csv", "excel"),
    "footerRows": ("csv", "excel"),
    "columns": ("csv", "excel"),
    "sheet": ("excel",),
    "recordPath": ("json", "xml"),
    "listElements": ("xml",),
    "key": ("csv", "excel", "json", "jsonl", "xml"),
    "encoding": ("csv", "json", "jsonl", "xml", "text"),
}
