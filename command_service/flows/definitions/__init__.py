"""Reading and checking the files that define flows."""
