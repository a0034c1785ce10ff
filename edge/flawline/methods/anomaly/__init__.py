"""Anomaly detection, taught from good pieces alone. Users know it as `good-only`."""
