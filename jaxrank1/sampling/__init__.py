"""How tables are drawn, and the one loop that draws them."""
