"""The read interface of `treering.model.queries`, on any source of rows."""
