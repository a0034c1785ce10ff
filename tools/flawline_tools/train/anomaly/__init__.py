"""The command for teaching; the fitting is the firmware's, since it runs on a station."""
