"""gRPC plumbing that the services and the client share."""
