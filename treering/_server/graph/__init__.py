"""The content graph: versioned rows, the events that change them, the queries that read them."""
