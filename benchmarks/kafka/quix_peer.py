"""The alternative: Quix Streams, at least once, with river's scaler and KMeans inside.

python quix_peer.py HOST:PORT TOPIC STATE_FOLDER
"""

import sys

from quixstreams import Application
from river import cluster, preprocessing

address, topic, state_folder = sys.argv[1:]
scaler = preprocessing.StandardScaler()
model = cluster.KMeans(n_clusters=64, seed=0)


def judge(record):
    features = {n: v for n, v in record.items() if n != "label" and not isinstance(v, str)}
    scaler.learn_one(features)
    # One search serves both learning and predicting, which is the quickest that river offers.
    return {"cluster": model.learn_predict_one(scaler.transform_one(features))}


app = Application(
    address,
    consumer_group=topic,
    auto_offset_reset="earliest",
    state_dir=state_folder,
    loglevel="WARNING",
    consumer_extra_config={"fetch.queue.backoff.ms": 10},
)
app.dataframe(app.topic(topic)).apply(judge).to_topic(app.topic(f"{topic}.clusters"))
app.run()
