"""Kafka behind one thin interface, with kafka-python or librdkafka underneath."""
