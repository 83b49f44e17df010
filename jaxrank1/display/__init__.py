"""Text, HTML and plots, from plain arrays and labels. Nothing here imports JAX."""
