"""The largest rank-one table under a two-way table, in a time that its shape bounds."""
