"""A simulated belt, camera and lamp that stand in for the drivers."""
