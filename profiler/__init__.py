"""The library: tables, file formats and analyses. It draws nothing."""
