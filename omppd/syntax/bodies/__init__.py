"""What stands inside a function: statements, locals and their scopes, lambdas and calls."""
