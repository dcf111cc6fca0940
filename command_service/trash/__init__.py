"""The trash: what is tagged `removed`. It only reads, and plans ordinary commands."""
