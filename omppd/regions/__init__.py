"""Finding `begin declare variant` regions, and eliding them before the preprocessor obeys what is inside."""
