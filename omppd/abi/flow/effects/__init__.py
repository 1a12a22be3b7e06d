"""What each kind of operation does to the sets of addresses."""
