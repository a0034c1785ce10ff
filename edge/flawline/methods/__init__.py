"""One folder for each method: its inspector (pixels in, findings out, no history) and its kernels."""
