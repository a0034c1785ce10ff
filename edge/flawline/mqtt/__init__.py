"""Publishing to a broker, and subscribing to one."""
