"""The URI path projection, its router cache hook and its queries."""
