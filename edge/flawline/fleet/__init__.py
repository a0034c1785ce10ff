"""Follows all stations on a broker, and keeps their records in one store."""
