"""Import and export, in Neos's formats."""
