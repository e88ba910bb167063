"""Each file here adds its commands with `register(commands)`."""
