"""Reads and writes records: files, Kafka and message formats. Imports nothing from streamclust."""
