"""The units of a project that is read and not built: by the lint, explain and preprocess."""
