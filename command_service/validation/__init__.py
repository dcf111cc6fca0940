"""The command hook `validate`, which holds content to the rules that its node types declare."""
