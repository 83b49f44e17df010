"""Where work runs, in which chunks, and for how long."""
