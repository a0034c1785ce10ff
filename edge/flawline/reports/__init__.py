"""Stored pieces as spreadsheets and printed reports."""
