"""What `import windexp` gives: `Site`, `Study`, `load` and the readers."""
