"""Reading and writing files. Vendor quirks end here."""
