"""Two faces, one board: which pieces belong together, by a second camera or by turning."""
