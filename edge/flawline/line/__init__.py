"""What happens along the belt, with no I/O: travel, pieces, grades, cuts and the gate schedule."""
