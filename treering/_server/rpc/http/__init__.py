"""The Connect protocol over HTTP. It is imported only for a service that is to listen for it.

A request passes `server`, `front`, the package `connectrpc` and `endpoints`, which hands it to the
very handler that gRPC calls.
"""
