"""`omppd explain`: what each target sees of one unit, and why."""
