"""Belt travel, piece segmentation and the gate's schedule: frames in, piece images out."""
