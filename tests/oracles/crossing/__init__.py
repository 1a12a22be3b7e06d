"""Generated programs that pass memory from host to device by every route, with a type that may differ."""
