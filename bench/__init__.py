"""Model files and comparisons for measuring Candor's speed."""
