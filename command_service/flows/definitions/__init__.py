"""What the files that define flows may say, and a flow as it was configured."""
