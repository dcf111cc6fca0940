"""How a migration lands. A client plans it; these modules keep editors' work safe from it."""
