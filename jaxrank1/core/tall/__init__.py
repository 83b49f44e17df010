"""Branch and bound over the column factor alone, for tables with many rows and few columns."""
