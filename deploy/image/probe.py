"""Exits with 0 if the service at the given local port is ready. The image has no curl."""

import sys
from http.client import HTTPConnection

connection = HTTPConnection("127.0.0.1", int(sys.argv[1]), timeout=4)
try:
    connection.request("GET", "/readyz")
    response = connection.getresponse()
except OSError as error:
    sys.exit(str(error))
print(response.read().decode(), end="")
sys.exit(response.status != 200)
