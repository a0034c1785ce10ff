"""The running station: its loop, threads and health."""
