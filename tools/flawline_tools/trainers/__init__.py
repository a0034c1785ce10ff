"""One trainer per method. Each imports the firmware's features and adds only the fitting."""
