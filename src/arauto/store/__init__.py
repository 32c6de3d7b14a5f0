"""All SQL: one store, two thin dialects, numbered migrations."""
