"""Running jobs: their stages and batches, and the calls of users' code in them."""
