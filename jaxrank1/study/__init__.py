"""Long Monte Carlo studies, which keep their results on disk and survive interruption."""
