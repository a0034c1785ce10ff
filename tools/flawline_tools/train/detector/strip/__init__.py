"""Training the strip network, whose boxes may overlap and be as large as the picture."""
