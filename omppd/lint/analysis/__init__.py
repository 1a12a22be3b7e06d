"""What several rules ask of a pass, worked out from its tokens."""
