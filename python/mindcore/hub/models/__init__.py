"""The architectures, one to a file. Each is built from a Config and from Weights."""
