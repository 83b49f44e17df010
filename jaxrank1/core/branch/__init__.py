"""Branch and bound for two-way tables that have too many vertices to visit."""
