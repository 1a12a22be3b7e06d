"""Building device images with GCC, and registering them with libgomp."""
