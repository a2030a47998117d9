"""uvicorn's HTTP, with a bound on what it holds of a request before the application sees any of it."""

from uvicorn.protocols.http.httptools_impl import STATUS_LINE, HttpToolsProtocol

from penchant.api.problems import MEDIA_TYPE, respond
from penchant.errors import Problem, TooLarge, Unreadable

_MOST_URL_BYTES = 2**16 - 1  # the parser takes no more
_MOST_HEAD_BYTES = 2**20


class Protocol(HttpToolsProtocol):
    url = b""
    _held = 0  # bytes received since the last that belonged to a body

    def data_received(self, data: bytes) -> None:
        self._held += len(data)
        super().data_received(data)
        if self._held > _MOST_HEAD_BYTES and not self.transport.is_closing():
            self._refuse(TooLarge("The URL and the headers are over 1 MiB."))

    def on_body(self, body: bytes) -> None:
        self._held = 0
        super().on_body(body)

    def on_message_complete(self) -> None:
        self._held = 0
        super().on_message_complete()

    def send_400_response(self, msg: str) -> None:
        if len(self.url) > _MOST_URL_BYTES:
            return self._refuse(TooLarge("The URL is over 64 KiB. Send a long request with POST."))
        return self._refuse(Unreadable("This is not valid HTTP. Check that the URL is percent-encoded."))

    def _refuse(self, problem: Problem) -> None:
        body = respond(problem).body
        head = f"content-type: {MEDIA_TYPE}\r\ncontent-length: {len(body)}\r\nconnection: close\r\n\r\n"
        self.transport.write(STATUS_LINE[problem.status] + head.encode() + body)
        self.transport.close()
