"""One module per question: a profile in, a table out."""
