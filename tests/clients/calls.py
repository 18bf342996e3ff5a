"""Plain HTTP calls to a test's server."""

import json
import socket
from dataclasses import dataclass

import aiohttp


@dataclass
class Answer:
    status: int
    headers: dict
    body: bytes

    @property
    def json(self):
        return json.loads(self.body)

    @property
    def lines(self):
        return [json.loads(line) for line in self.body.splitlines()]


async def http(server, method, path, data=None, key=None, **headers):
    """The key is the operator's unless one is given. An empty one is not sent."""
    if key := server.api_key if key is None else key:
        headers["authorization"] = f"Bearer {key}"
    async with aiohttp.request(method, server.http_url + path, data=data, headers=headers) as response:
        return Answer(response.status, response.headers, await response.read())


async def post(server, path, body, key=None, content_type="application/json", **headers):
    data = json.dumps(body).encode() if isinstance(body, dict) else body
    return await http(server, "POST", path, data, key, **{"content-type": content_type}, **headers)


def opening(server, path, body, length=None):
    """A raw connection that has sent a request, and can hold little of the reply."""
    connection = socket.socket()
    connection.setsockopt(socket.SOL_SOCKET, socket.SO_RCVBUF, 4096)
    connection.connect(("127.0.0.1", int(server.http_url.rpartition(":")[2])))
    head = f"POST {path} HTTP/1.1\r\nhost: segue\r\nauthorization: Bearer {server.api_key}\r\n"
    head += f"content-type: application/json\r\ncontent-length: {length or len(body)}\r\n\r\n"
    connection.sendall((head + body).encode(errors="surrogateescape"))
    return connection
