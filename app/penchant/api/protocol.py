"""uvicorn's HTTP, made to bound a request's head and to answer what it cannot parse with a problem."""

import httptools
from uvicorn.protocols.http.httptools_impl import STATUS_LINE, HttpToolsProtocol

from penchant.api.problems import MEDIA_TYPE, respond
from penchant.errors import Problem, TooLarge, Unreadable

_MOST_URL_BYTES = 2**16 - 1  # the parser takes no more
_MOST_HEAD_BYTES = 2**20
_LONG_URL = "The URL is over 64 KiB. Send a long request with POST."
_NOT_HTTP = "This is not valid HTTP. Check Host, the body's length or chunks, and the URL's percent-encoding."


class Protocol(HttpToolsProtocol):
    url = b""
    _held = 0  # bytes received since the last that belonged to a body

    def data_received(self, data: bytes | memoryview) -> None:
        self._unset_keepalive_if_required()
        self._held += len(data)
        try:
            while data:
                data = self._feed(data)
        except httptools.HttpParserError:
            self._refuse(TooLarge(_LONG_URL) if len(self.url) > _MOST_URL_BYTES else Unreadable(_NOT_HTTP))
        else:
            if self._held > _MOST_HEAD_BYTES:
                self._refuse(TooLarge("The URL and the headers are over 1 MiB."))

    def on_headers_complete(self) -> None:
        if not self.parser.should_upgrade():
            super().on_headers_complete()

    def on_body(self, body: bytes) -> None:
        self._held = 0
        super().on_body(body)

    def on_message_complete(self) -> None:
        self._held = 0
        if not self.parser.should_upgrade():
            super().on_message_complete()

    def on_response_complete(self) -> None:
        if self.expect_100_continue and self.cycle.response_complete and self.cycle.more_body:
            self.transport.close()  # or the next request would be taken for the body that was withheld
        super().on_response_complete()

    def _feed(self, data: bytes | memoryview) -> bytes:
        """Gives what is still to be parsed.

        Some clients offer an upgrade to HTTP/2 with every request, and the parser then skips its body. So
        such a request is parsed again without the offer.
        """
        try:
            self.parser.feed_data(data)
        except httptools.HttpParserUpgrade as upgrade:
            lines = [b"%b: %b" % header for header in self.headers if header[0] != b"upgrade"]
            if len(lines) == len(self.headers):  # CONNECT
                raise httptools.HttpParserError from upgrade
            start = b"%b %b HTTP/1.1" % (self.parser.get_method(), self.url)
            self.parser = httptools.HttpRequestParser(self)
            return b"\r\n".join([start, *lines, b"", data[upgrade.args[0] :]])
        return b""

    def _refuse(self, problem: Problem) -> None:
        body = respond(problem).body
        head = f"content-type: {MEDIA_TYPE}\r\ncontent-length: {len(body)}\r\nconnection: close\r\n\r\n"
        self.transport.write(STATUS_LINE[problem.status] + head.encode() + body)
        self.transport.close()
