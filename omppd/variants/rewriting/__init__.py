"""The edits of the text by which a call reaches its variant."""
