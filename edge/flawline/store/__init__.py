"""The records and pictures in a state folder."""
