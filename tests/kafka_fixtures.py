"""Fixtures for the tests that need a real broker. Each folder's conftest imports them."""

import os
import secrets
import shutil

import pytest


def require(*programs):
    """Skip without these programs; in CI, fail."""
    if missing := [program for program in programs if not shutil.which(program)]:
        refuse = pytest.fail if os.environ.get("CI") else pytest.skip
        refuse(f"this test needs {' and '.join(missing)} on the PATH")


class NotUtf8(str):
    """A header's name for kafka-python's producer. confluent-kafka will send no such thing."""

    def encode(self, *_):
        return b"\xff\xfe"


@pytest.fixture
def topic():
    """A name that no other test uses."""
    return f"t{secrets.token_hex(6)}"


@pytest.fixture(params=["kafka-python", "librdkafka"])
def client(request):
    return request.param
