"""Names wood species from end-grain photos, by a library that users make themselves."""
