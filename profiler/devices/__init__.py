"""Device descriptions, as data: each figure with its source."""
