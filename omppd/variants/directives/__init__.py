"""The directives that are lowered before the calls are: metadirectives, `dispatch`, `declare simd` and their kin."""
