"""What the timeline asks of a profile: its lanes, a window of them, a search."""
