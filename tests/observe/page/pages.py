"""Streams for the page's tests, and their way to a page."""

from dataclasses import dataclass
from html.parser import HTMLParser

import msgspec
import numpy as np

from streamclust.observe.page.digest import Digest, Standing
from streamclust.observe.page.facts import Classifier, Exemplar, Shapelet, Training
from streamclust.pipeline import Pipeline, StreamSettings
from streamclust.replay.store import TemporaryStore
from streamclust_connectors.messages import MessageDecoder


class Stream:
    """A pipeline and its digest."""

    def __init__(self, **settings):
        self.pipeline = Pipeline(StreamSettings(**settings), TemporaryStore())
        self.digest = Digest(self.pipeline.settings)
        self._decoder = MessageDecoder(self.pipeline.settings.text_fields)

    def process(self, records):
        messages = [r if isinstance(r, bytes) else msgspec.json.encode(r) for r in records]
        return self.pipeline.process(self._decoder.decode(messages))

    def add(self, records):
        results = self.process(records)
        self.digest.add(results, np.arange(len(results), dtype=float) + self.digest.records)
        return self

    def facts(self, title="a stream"):
        pipeline, keyed = self.pipeline, self.pipeline.keyed
        models = {k: keyed.read(k) if keyed else pipeline.model for k in self.digest.shown_keys}
        return self.digest.facts(title, Standing.of([pipeline]), models)


def training(classes=("healthy", "worn"), channels=("flow", "heat"), versions=3):
    wave = np.sin(np.arange(32) / 3).tolist()
    cards = [
        Classifier(
            version=version,
            created=1e9 + version,
            stage="shapelets",
            channels=list(channels[:1]),
            classes=dict.fromkeys(classes, 20),
            score=0.9,
            rival_score=0.7 if version > 1 else None,
            cause="new labels",
            confusion={name: {name: 18, "": 1, classes[0]: 7} for name in classes},
            reasons={name: f"because of {name}" for name in channels},
            shapelets=[Shapelet(name, channels[0], False, wave, 4, 12) for name in classes[:4]],
            exemplars=[Exemplar(name, 9, dict.fromkeys(channels, wave)) for name in classes[:2]],
        )
        for version in range(1, versions + 1)
    ]
    return Training(cards[-1], cards)


@dataclass
class Element:
    tag: str
    attributes: dict


class Document(HTMLParser):
    def __init__(self, html):
        super().__init__()
        self.elements, self.text = [], ""
        self.feed(html)

    def handle_starttag(self, tag, attributes):
        self.elements.append(Element(tag, dict(attributes)))

    def handle_data(self, data):
        self.text += "" if self.lasttag == "style" else data

    def values(self, attribute):
        return [e.attributes[attribute] for e in self.elements if attribute in e.attributes]
