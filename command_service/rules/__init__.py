"""The rules of node commands: state and a command go in, events come out."""
