"""A conversation on a port, one blocking call for each statement."""

from __future__ import annotations

from collections.abc import Iterable
from contextlib import suppress
from typing import TYPE_CHECKING

from . import _native
from ._native import Port, Script
from ._results import Message
from ._statements import Statements, statement, value_text

if TYPE_CHECKING:
    from typing_extensions import Self

    from ._types import Frame, Time


class Session(Statements[None, Message]):
    """Talks to a device. Frames are received, and CM messages answered, only while a method runs.

    `port` is an open port, or the name of one to open. Other keywords set variables, such as `peer`.
    """

    def __init__(
        self,
        port: Port | str,
        *,
        within: Time = "2s",
        silence: Time = "250ms",
        seed: int | None = None,
        **variables: object,
    ) -> None:
        self._owns_port = isinstance(port, str)
        self.port = _native.open(port) if isinstance(port, str) else port
        self._session = _native.Session(self.port, within, silence, seed)
        self.set(**variables)

    def _perform(self, script: Script) -> None:
        self._session.run(script)

    def _take(self, script: Script) -> Message:
        return Message(self._session.run(script))

    def send(self, frames: str | Frame | Iterable[Frame], /, **fields: object) -> None:
        """Sends a line, which takes what it leaves unset from the connection; or packets as they are."""
        if isinstance(frames, str):
            self._perform(statement("send", frames, fields))
        elif fields:
            raise TypeError("fields go with text; change a packet with replace")
        else:
            self.port.send(frames)

    def set(self, **variables: object) -> None:
        """Sets variables. `peer`, `qpn`, `peer_qpn` and `psn` describe a QP that was made out of band."""
        for name, value in variables.items():
            self._session.set(name, value_text(value))

    def number(self, expression: str) -> int:
        """The value of an expression such as `psn + 1` or `number(private[0..8])`."""
        return self._session.number(expression)

    def close(self) -> None:
        """Ends every open connection, and closes the port if it was opened here."""
        try:
            self._session.close()
        finally:
            if self._owns_port:
                self.port.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, failure: type[BaseException] | None, *_: object) -> None:
        # A failure to close must not hide the failure that led here.
        with suppress(*([OSError, ValueError] if failure else [])):
            self.close()
