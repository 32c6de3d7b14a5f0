"""A receiver written by hand for the codewo contract, which can be broken in one way at a time."""

import hashlib
import hmac
import json
import threading
import time
from contextlib import contextmanager, suppress
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

SECRET = "whsec_for_the_tests"
KNOWN_FIELDS = {"conversation", "_test"}


class HandWritten:
    def __init__(self, flaw=None):
        self.flaw = flaw
        self.seen = set()
        self.racers = threading.Barrier(5)
        self.requests = 0
        self.lock = threading.Lock()

    def __call__(self, path, headers, body):
        flaw = self.flaw
        if flaw == "redirects":
            return 308
        if flaw == "refuses everything" or not self.is_genuine(headers.get("X-Codewo-Signature"), body):
            return 200 if flaw == "answers 200 to forgeries" else 401
        event = json.loads(body.decode("ascii" if flaw == "reads ASCII" else "utf-8"))
        if flaw == "refuses new fields" and event["data"].keys() - KNOWN_FIELDS - {"_text"}:
            return 422
        if flaw == "refuses new types" and not event["type"].startswith("conversation."):
            return 400
        with self.lock:
            self.requests += 1
            repeat, racing = event["id"] in self.seen, 3 <= self.requests <= 7
        if flaw == "looks up and then inserts" and racing:
            self.racers.wait(60)
        with self.lock:
            conflict = not repeat and event["id"] in self.seen
            self.seen.add(event["id"])
        if flaw == "looks up and then inserts" and conflict:
            raise KeyError("duplicate key")
        return 409 if flaw == "refuses repeats" and (repeat or conflict) else 200

    def is_genuine(self, header, body):
        flaw = self.flaw
        if flaw == "verifies nothing" or (header is None and flaw == "verifies only if signed"):
            return True
        if header is None and flaw != "crashes with no signature":
            return False
        stamp, *offered = (part.partition("=")[2] for part in header.split(","))
        if flaw != "ignores the time" and abs(time.time() - int(stamp)) > 300:
            return False
        if flaw in ("escapes accents again", "writes numbers again"):
            document = json.loads(body)
            body = json.dumps(document, separators=(",", ":"), ensure_ascii="accents" in flaw).encode()
        expected = hmac.new(SECRET.encode(), f"{stamp}.".encode() + body, hashlib.sha256).hexdigest()
        if flaw == "compares a prefix":
            return any(expected.startswith(one) for one in offered)
        offered = {"reads the first signature": offered[:1], "reads the last signature": offered[-1:]}.get(
            flaw, offered
        )
        return any(hmac.compare_digest(expected, one) for one in offered)


@contextmanager
def serving(answer):
    """`answer(path, headers, body)` gives a status. The URL of the server is yielded."""

    class Handler(BaseHTTPRequestHandler):
        def do_POST(self):
            body = self.rfile.read(int(self.headers["Content-Length"]))
            try:
                status = answer(self.path, self.headers, body)
            except Exception:
                status = 500
            with suppress(OSError):
                self.send_response(status)
                self.send_header("Content-Length", "8")
                self.end_headers()
                self.wfile.write(b"\x1b[2Jsaid")

        def log_message(self, *_):
            pass

    class Server(ThreadingHTTPServer):
        request_queue_size = 32

    with Server(("127.0.0.1", 0), Handler) as server:
        thread = threading.Thread(target=server.serve_forever, args=(0.01,))
        thread.start()
        try:
            yield f"http://127.0.0.1:{server.server_port}"
        finally:
            server.shutdown()
            thread.join()
