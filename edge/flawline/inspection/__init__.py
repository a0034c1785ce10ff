"""From a piece's image to its measured defects."""
