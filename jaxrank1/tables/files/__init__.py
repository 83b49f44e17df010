"""Files to frames: one library call for each format."""
