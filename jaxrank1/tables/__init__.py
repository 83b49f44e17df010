"""Files and DataFrames to numbers and labels. Nothing here imports JAX."""
