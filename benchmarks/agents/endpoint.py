"""A scripted chat endpoint on loopback, in OpenAI's protocol. It prints its address, and stops when stdin closes.

A question gets a tool call, a tool's result gets 30 words, and the question "too much" gets an error. Each answer
begins with a checksum of its request, so two agents agree only if they sent the same.
"""

import json
import sys
import threading
import zlib
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

SENTENCE = "the next train leaves from platform four in ten minutes "


def message_for(request: dict) -> dict:
    mark = f"{zlib.crc32(json.dumps(request, sort_keys=True).encode()):08x}"
    if request["messages"][-1]["role"] == "tool":
        return {"role": "assistant", "content": f"{mark} {SENTENCE * 3}"}
    function = {"name": "departures", "arguments": '{"station": "Ghent"}'}
    return {"role": "assistant", "tool_calls": [{"index": 0, "id": mark, "type": "function", "function": function}]}


def reply_to(request: dict) -> tuple[int, str, str]:
    if request["messages"][-1]["content"] == "too much":
        return 429, "application/json", json.dumps({"error": {"message": "Slow down.", "code": "rate_limit_exceeded"}})
    message = message_for(request)

    def body(kind: str, **choice: object) -> str:
        head = {"id": f"reply-{len(request['messages'])}", "object": kind, "created": 0, "model": request["model"]}
        return json.dumps({**head, "choices": [{"index": 0, **choice}]})

    if not request.get("stream"):
        return 200, "application/json", body("chat.completion", message=message, finish_reason="stop")
    words = [{**message, "content": f"{word} "} for word in message.get("content", "").split()]
    events = [*(body("chat.completion.chunk", delta=delta) for delta in words or [message]), "[DONE]"]
    return 200, "text/event-stream", "".join(f"data: {event}\n\n" for event in events)


class Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def do_POST(self) -> None:
        status, kind, text = reply_to(json.loads(self.rfile.read(int(self.headers["Content-Length"]))))
        self.send_response(status)
        self.send_header("Content-Type", kind)
        self.send_header("Content-Length", str(len(text)))
        self.end_headers()
        self.wfile.write(text.encode())

    def log_message(self, *args: object) -> None:
        pass


if __name__ == "__main__":
    server = ThreadingHTTPServer(("127.0.0.1", 0), Handler)
    threading.Thread(target=server.serve_forever, daemon=True).start()
    print(f"http://127.0.0.1:{server.server_port}", flush=True)
    sys.stdin.read()
