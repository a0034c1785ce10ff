"""Rules, grades, cut lists and dirt counts."""
