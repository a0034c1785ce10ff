"""What a station reports: its messages, their schemas, and the name and time on each."""
