"""One inspector per method (pixels in, findings out, no history), and the pipeline that they share."""
