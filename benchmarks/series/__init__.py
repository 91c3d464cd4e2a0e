"""Quality and speed of the time-series methods."""
