"""Commands and their printed reports."""
