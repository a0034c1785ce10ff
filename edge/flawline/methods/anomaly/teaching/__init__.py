"""Learns a surface from good pieces alone, with nothing but the station's own libraries."""
