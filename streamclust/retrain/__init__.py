"""From a stream's windows to a better classifier: labels, the sample, the stages and promotion.

It knows nothing of Kafka or files, and only its steps load scikit-learn.
"""
