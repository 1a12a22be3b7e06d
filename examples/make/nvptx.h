/* Only the pass for an NVIDIA GPU reads this. */
#define WIDTH 128
