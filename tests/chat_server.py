"""An OpenAI-compatible server on loopback, which knows the toy set's names or follows a script."""

import json
import threading
from contextlib import suppress
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

from support import TOY_NAMES

USAGE = {"prompt_tokens": 90, "completion_tokens": 10}


def completion(content, finish_reason="stop", usage=USAGE, **message):
    """A reply's status and body."""
    content = content if isinstance(content, str | None) else json.dumps(content)
    message = {"role": "assistant", "content": content, **message}
    choice = {"index": 0, "message": message, "finish_reason": finish_reason}
    return 200, {"object": "chat.completion", "choices": [choice], "usage": usage}


def right_answer(text):
    found = [{"text": name, "type": type} for name, type in TOY_NAMES.items() if name in text]
    return completion({"entities": found})


class ChatServer(ThreadingHTTPServer):
    """`respond` takes a text, and returns a status, a body and perhaps headers."""

    def __init__(self):
        super().__init__(("127.0.0.1", 0), _Handler)
        self.url = f"http://127.0.0.1:{self.server_port}/v1"
        self.respond, self.bodies, self.headers = right_answer, [], []

    @property
    def texts(self):
        return [body["messages"][-1]["content"] for body in self.bodies]

    def __enter__(self):
        threading.Thread(target=self.serve_forever, args=[0.01], daemon=True).start()
        return self

    def __exit__(self, *_):
        self.shutdown()
        self.server_close()


class _Handler(BaseHTTPRequestHandler):
    def do_POST(self):
        request = json.loads(self.rfile.read(int(self.headers["content-length"])))
        self.server.bodies.append(request)
        self.server.headers.append({name.lower(): value for name, value in self.headers.items()})
        status, body, *more = self.server.respond(request["messages"][-1]["content"])
        content = body if isinstance(body, bytes) else json.dumps(body).encode()
        headers = {"content-type": "application/json", "retry-after-ms": "1", **dict(*more)}
        with suppress(OSError):  # The client has stopped waiting.
            self.send_response(status)
            for name, value in (headers | {"content-length": len(content)}).items():
                self.send_header(name, str(value))
            self.end_headers()
            self.wfile.write(content)

    def log_message(self, *_):
        pass
