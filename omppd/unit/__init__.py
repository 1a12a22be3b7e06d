"""Source and targets in, one text for each pass out: the front half that the build, lint and explain share."""
