"""A local HTTP server that stands in for a weather service or a webhook."""

import json
from http.server import BaseHTTPRequestHandler, HTTPServer

from tests.support.threads import InThread


class Mock(InThread, HTTPServer):
    def __init__(self, reply=None):
        super().__init__(("127.0.0.1", 0), _Handler)
        self.url = f"http://127.0.0.1:{self.server_port}/hook"
        self.status, self.reply, self.requests = 200, reply, []


class _Handler(BaseHTTPRequestHandler):
    def do_GET(self):
        self._answer(self.path)

    def do_POST(self):
        self._answer(json.loads(self.rfile.read(int(self.headers["Content-Length"]))))

    def _answer(self, request):
        self.server.requests.append(request)
        self.send_response(self.server.status)
        self.end_headers()
        self.wfile.write(json.dumps(self.server.reply).encode())

    def log_message(self, *_):
        pass
