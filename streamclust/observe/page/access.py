"""Who may see the status page, which shows users' records."""

import base64
import hashlib
import hmac
import ipaddress
import re
from contextlib import suppress
from email.message import Message

# A proxy that adds one of these is passing on someone else's request.
_RELAYED = re.compile(r"forwarded|via|x-forwarded-.*|x-real-ip|x-envoy-.*|l5d-.*", re.IGNORECASE)
_HOST = re.compile(r"(?:\[(?P<v6>[0-9a-f:]+)\]|(?P<name>[a-z0-9.]+))(?::\d{1,5})?", re.IGNORECASE)


def is_loopback(address: str) -> bool:
    with suppress(ValueError):
        return ipaddress.ip_address(address).is_loopback
    return False


def why_not_local(peer: str, version: str, headers: Message) -> str | None:
    """None if someone on this machine asked for the page directly, as far as can be told."""
    if not is_loopback(peer):
        return "the request came from another machine"
    # Browsers have long stopped using HTTP/1.0, but nginx relays with it unless told otherwise.
    if version != "HTTP/1.1" or any(map(_RELAYED.fullmatch, headers)):
        return "the request came through a proxy"
    # Any web site can point its own name at 127.0.0.1, and then read what answers there.
    hosts = headers.get_all("Host", [])
    host = _HOST.fullmatch(hosts[0].strip()) if len(hosts) == 1 else None
    name = (host["v6"] or host["name"]).lower() if host else ""
    if name != "localhost" and not is_loopback(name):
        return "the address that was asked for is not localhost"
    return None


def has_token(headers: Message, token: str) -> bool:
    """As a bearer token, or as the password of any user."""
    scheme, _, credentials = str(headers.get("Authorization", "")).partition(" ")
    given = b""
    if scheme.lower() == "bearer":
        given = credentials.strip().encode(errors="replace")
    elif scheme.lower() == "basic":
        with suppress(ValueError):
            given = base64.b64decode(credentials).partition(b":")[2]
    # Digests have one length, so the time taken does not even tell the token's.
    digests = (hashlib.sha256(secret).digest() for secret in (given, token.encode()))
    return hmac.compare_digest(*digests)
