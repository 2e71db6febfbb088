"""A simulated host runtime. It models time and nothing else, and knows nothing of tables."""
