"""What an operator sees of a running worker: metrics and health, over HTTP."""
