"""The Arrow tables of a profile: their columns, assembly, saved form and cache."""
