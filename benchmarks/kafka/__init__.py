"""The service on a real broker. Each module is a command, and starts its own broker."""
