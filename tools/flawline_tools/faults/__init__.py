"""Long runs that kill, starve and overload real stations and a real broker, all on loopback."""
