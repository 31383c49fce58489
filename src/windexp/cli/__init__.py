"""Arguments in; progress, tables and errors out."""
