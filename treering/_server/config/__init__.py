"""Reading treering.yaml and the files that it names."""
