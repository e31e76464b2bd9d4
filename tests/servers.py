"""The one mock of an OpenAI-compatible server. It listens on loopback, and a test sets its replies and its faults."""

import contextlib
import http.server
import json
import threading
import time

PROBE = "Say yes."


def text_of(body):
    """The prompt, or the first message."""
    return body["prompt"] if "prompt" in body else body["messages"][0]["content"]


def is_probe(body):
    return text_of(body).startswith((PROBE, "One two three"))


def error(status, message="no", code=None, **headers):
    return status, headers, {"error": {"message": message, "code": code}}


def choice(content, finish_reason="stop", **fields):
    return {"message": {"content": content, **fields}, "finish_reason": finish_reason}


def listing(*steps):
    """The `logprobs` of a choice. Each step maps tokens to log-probabilities, and its first token is the drawn one."""
    listed = [[{"token": token, "logprob": value} for token, value in step.items()] for step in steps]
    return {"logprobs": {"content": [tokens[0] | {"top_logprobs": tokens} for tokens in listed]}}


def words_in(body):
    """A count for `usage`, as of a template that continues a prefill and spends three tokens on each other turn."""
    if "prompt" in body:
        return len(body["prompt"].split())
    turns = body["messages"]
    return sum(3 + len((turn["content"] or "").split()) for turn in turns) + 3 * (turns[-1]["role"] != "assistant")


class _Handler(http.server.BaseHTTPRequestHandler):
    def send(self, status, headers, reply):
        """`reply` is JSON, bytes, or an iterator of bytes."""
        self.send_response(status)
        for name, value in ({"Content-Type": "application/json"} | headers).items():
            self.send_header(name, value)
        self.end_headers()
        reply = json.dumps(reply).encode() if isinstance(reply, dict | list) else reply
        for part in [reply] if isinstance(reply, bytes) else reply:
            self.wfile.write(part)

    def do_GET(self):
        self.server.headers.append(dict(self.headers))
        self.send(200, {}, {"data": [{"id": name} for name in self.server.models]})

    def do_POST(self):
        body, server = json.loads(self.rfile.read(int(self.headers["Content-Length"]))), self.server
        server.headers.append(dict(self.headers))
        server.paths.add(self.path)
        server.last_path = self.path
        if server.moved_to:
            return self.send(307, {"Location": server.moved_to + self.path.removeprefix("/v1")}, {})
        given = server.refuse(body) or self.fault(body) or server.respond(body)
        if isinstance(given, tuple):
            return self.send(*given)
        usage = {"prompt_tokens": server.count(body)}
        return self.send(200, {}, {"choices": [given], "usage": usage} | server.build())

    def fault(self, body):
        server = self.server
        if is_probe(body):
            return None
        with server.lock:
            if len(server.asked) == server.down_after:
                return error(503, "down")
            server.asked.append(text_of(body))
            server.bodies.append(body)
            server.times.append(time.monotonic())
            number = len(server.asked)
        return server.fault(body, number)

    def log_message(self, *arguments):
        pass


class Server(http.server.ThreadingHTTPServer):
    """A hook for a `body` returns a choice, or (status, headers, reply). `refuse` and `fault` may return None."""

    request_queue_size = 32

    def __init__(self, port):
        super().__init__(("127.0.0.1", port), _Handler)
        self.url, self.lock = f"http://127.0.0.1:{self.server_port}/v1", threading.Lock()
        self.asked, self.bodies, self.times = [], [], []  # of the requests that are neither probes nor refused
        self.headers, self.paths = [], set()
        self.models, self.echoes = ["greeter"], False
        self.down_after = self.moved_to = self.ranked = None
        self.answer = lambda text: "Sure."
        self.build = lambda: {"system_fingerprint": "build_1"}
        self.count = lambda body: len(body.get("messages", "a"))
        self.refuse = lambda body: None  # sees every request
        self.fault = lambda body, number: None  # sees those in `asked`

    def respond(self, body):
        if "messages" in body:
            text = text_of(body)
            return choice(self.answer(text)) | (listing(dict(self.ranked(text))) if self.ranked else {})
        if not self.echoes:
            return error(404, "chat only")
        words = body["prompt"].replace("\n", "| ").split()
        return {"text": "", "logprobs": {"token_logprobs": [None, *(-len(word) / 10 for word in words[1:])]}}

    def handle_error(self, request, address):
        pass  # a client that gave up


@contextlib.contextmanager
def serving(port=0):
    with Server(port) as server:
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        yield server
        server.shutdown()
