"""What crosses between host and device, and whether both sides agree on it. Knows no compiler."""
