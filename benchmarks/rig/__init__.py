"""A real broker, workers and traffic on loopback, for the Kafka tests and benchmarks."""
