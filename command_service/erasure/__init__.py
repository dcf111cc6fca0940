"""Takes values and authors' names out of the log, and out of all that this service keeps."""
