"""Drives the simulation and records it."""
