"""A fake OpenAI-compatible chat server on loopback, whose build, replies and outages a test sets."""

import contextlib
import http.server
import json
import threading

PROBE = "Say yes."


class _Handler(http.server.BaseHTTPRequestHandler):
    def send(self, status, reply, **headers):
        self.send_response(status)
        for name, value in (headers | {"Content-Type": "application/json"}).items():
            self.send_header(name, value)
        self.end_headers()
        self.wfile.write(json.dumps(reply).encode())

    def do_GET(self):
        self.server.headers.append(dict(self.headers))
        self.send(200, {"data": [{"id": "greeter"}]})

    def do_POST(self):
        body, server = json.loads(self.rfile.read(int(self.headers["Content-Length"]))), self.server
        server.headers.append(dict(self.headers))
        if server.moved_to:
            return self.send(307, {}, Location=server.moved_to + self.path.removeprefix("/v1"))
        if "messages" not in body:
            return self.send(404, {"error": {"message": "chat only"}})
        if (text := body["messages"][0]["content"]) != PROBE:
            if len(server.asked) == server.down_after:
                return self.send(503, {"error": {"message": "down"}})
            server.asked.append(text)
        choice = {"message": {"content": server.answer(text)}, "finish_reason": "stop"}
        if server.ranked:
            listed = [{"token": token, "logprob": log_prob} for token, log_prob in server.ranked(text)]
            choice["logprobs"] = {"content": [{"top_logprobs": listed}]}
        return self.send(200, {"choices": [choice], "usage": {"prompt_tokens": len(body["messages"])}} | server.build())

    def log_message(self, *arguments):
        pass


class Server(http.server.ThreadingHTTPServer):
    request_queue_size = 32

    def __init__(self, port):
        super().__init__(("127.0.0.1", port), _Handler)
        self.url = f"http://127.0.0.1:{self.server_port}/v1"
        self.asked, self.headers = [], []  # `asked` leaves out the probes
        self.down_after = self.moved_to = self.ranked = None
        self.answer = lambda text: "Sure."
        self.build = lambda: {"system_fingerprint": "build_1"}


@contextlib.contextmanager
def serving(port=0):
    with Server(port) as server:
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        yield server
        server.shutdown()
