"""The RPC `Read`: several queries of content and URLs, at one position."""
