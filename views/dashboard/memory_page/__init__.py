"""The Memory page: on-chip plans, and the device's memory over time."""
