"""A link: its units, its targets, the check across units, and the final command."""
