"""What only the services need."""
