"""On PYTHONPATH, this ends any Python process that looks up or connects to a network address."""

import os
import sys


def _forbid_network(event, arguments):
    is_internet = event == "socket.connect" and isinstance(arguments[1], tuple)
    if is_internet or event in ("socket.getaddrinfo", "socket.gethostbyname"):
        sys.stderr.write(f"The network was used: {event} {arguments}\n")
        os._exit(3)  # A library would catch an exception.


sys.addaudithook(_forbid_network)
