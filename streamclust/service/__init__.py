"""The pipeline as a Kafka service. To follow a record, read `session`, then `partition`."""
