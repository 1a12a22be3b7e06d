"""`omppd lint`: the front half of a build for every target, and rules over what it sees."""
