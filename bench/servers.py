"""The server under test: where it listens, which API it speaks, and which processes are its own."""

from dataclasses import dataclass
from urllib.parse import urlsplit

from bench.dialects import DIALECTS, Call, Dialect
from bench.samples import encode


@dataclass
class Server:
    dialect: Dialect
    url: str
    key: str
    pids: tuple[int, ...] = ()
    database_pids: tuple[int, ...] = ()
    database: str | None = None

    def request(self, call: Call) -> bytes:
        body = encode(call.body)
        address = urlsplit(self.url)
        return (
            f"{call.method} {address.path.rstrip('/')}{call.path} HTTP/1.1\r\nHost: {address.netloc}\r\n"
            f"Authorization: Bearer {self.key}\r\n"
            f"Content-Type: application/json\r\nContent-Length: {len(body)}\r\n\r\n"
        ).encode() + body


def parse_peer(text: str) -> tuple[str, Server]:
    """Reads `API=URL,key=KEY[,name=NAME][,pids=1+2][,database_pids=3+4][,database=URL]`."""
    (api, url), *rest = (part.split("=", 1) for part in text.split(","))
    options = dict(rest)
    known = {"key", "name", "pids", "database_pids", "database"}
    if api not in DIALECTS or not url.startswith("http://") or not {"key"} <= options.keys() <= known:
        raise ValueError(text)
    pids, database_pids = (
        tuple(map(int, options.get(name, "").replace("+", " ").split())) for name in ("pids", "database_pids")
    )
    server = Server(DIALECTS[api], url, options["key"], pids, database_pids, options.get("database"))
    return options.get("name", api), server
