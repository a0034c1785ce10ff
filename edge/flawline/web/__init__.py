"""The page that a station serves."""
