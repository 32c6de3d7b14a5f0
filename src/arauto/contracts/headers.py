"""What may stand in a header."""

import re

HEADER_NAME = re.compile(r"[!#$%&'*+.^_`|~0-9A-Za-z-]{1,128}")
# Visible ASCII, with spaces only inside: receivers drop those at the ends.
HEADER_VALUE = re.compile(r"[!-~](?:[ -~]*[!-~])?")

# These frame the request or govern the connection (RFC 9110, section 7.6.1), so only the sender sets them.
TRANSPORT_HEADERS = frozenset(
    {
        "connection",
        "content-encoding",
        "content-length",
        "expect",
        "host",
        "http2-settings",
        "keep-alive",
        "proxy-authenticate",
        "proxy-authorization",
        "proxy-connection",
        "te",
        "trailer",
        "transfer-encoding",
        "upgrade",
    }
)
