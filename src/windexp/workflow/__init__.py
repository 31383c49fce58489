"""The steps of a study, as plain functions of a typed config."""
