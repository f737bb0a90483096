"""A script's statements as methods, for a session on a port and for a simulated link."""

from __future__ import annotations

import re
from abc import ABC, abstractmethod
from typing import TYPE_CHECKING, Generic, TypeVar

from ._native import Script, nanoseconds, words

if TYPE_CHECKING:
    from ._types import Time

# What the methods return: plain values in a session, and coroutines on a link.
Done = TypeVar("Done")
Taken = TypeVar("Taken")


def statement(verb: str, text: str, fields: dict[str, object], **times: Time | None) -> Script:
    """One line. The keywords go before its filter or comment, which would swallow them."""
    if "\n" in text.strip():
        raise ValueError(f"{verb} takes one line; give several statements to run")
    given = {name: f"{nanoseconds(time)}ns" for name, time in times.items() if time is not None}
    end = re.search(r"(^|\s)(if\s|#)|$", text := text.strip(), re.IGNORECASE)
    split = end.start() if end else len(text)
    return Script(f"{verb} {text[:split]}{words(**fields, **given)} {text[split:]}")


def value_text(value: object) -> str:
    """A variable's value, as a script would write it."""
    return value if isinstance(value, str) else words(value=value).partition("=")[2]


class Statements(ABC, Generic[Done, Taken]):
    """Text is what follows the method's name in a script. Keywords such as `bth_psn=5` add words."""

    @abstractmethod
    def _perform(self, script: Script) -> Done: ...

    @abstractmethod
    def _take(self, script: Script) -> Taken: ...

    def _expectation(self, verb: str, pattern: str, fields: dict[str, object], within: Time | None) -> Taken:
        if pattern.lower().split()[:1] == ["nothing"]:
            raise ValueError("this returns a message, so it cannot expect nothing; call expect_nothing")
        return self._take(statement(verb, pattern, fields, within=within))

    def expect(self, pattern: str = "", /, *, within: Time | None = None, **fields: object) -> Taken:
        """Requires the next frame or message to be like `pattern`, and returns it."""
        return self._expectation("expect", pattern, fields, within)

    def wait_for(self, pattern: str = "", /, *, within: Time | None = None, **fields: object) -> Taken:
        """Passes over frames until one is like `pattern`, as a script's `await` does."""
        return self._expectation("await", pattern, fields, within)

    def expect_nothing(self, time: Time | None = None, /, like: str = "", **fields: object) -> Done:
        """Requires that no frame comes for `time`, or none like the pattern."""
        return self._perform(statement("expect nothing", like, fields, **{"for": time}))

    def ignore(self, pattern: str = "", /, **fields: object) -> Done:
        """From now on passes over frames like `pattern`."""
        return self._perform(statement("ignore", pattern, fields))

    def default(self, text: str = "", /, **fields: object) -> Done:
        """Sets fields for each later frame that has a place for them."""
        return self._perform(statement("default", text, fields))

    def connect(self, text: str = "", /, *, within: Time | None = None, **fields: object) -> Done:
        """Connects through the RDMA CM, as in `connect(ip_dst="10.0.0.2", port=7175)`."""
        return self._perform(statement("connect", text, fields, within=within))

    def accept(self, text: str = "", /, *, within: Time | None = None, **fields: object) -> Done:
        """Accepts one RDMA CM connection, as in `accept(port=7471)`."""
        return self._perform(statement("accept", text, fields, within=within))

    def disconnect(self) -> Done:
        """Ends the current connection, and requires the peer to agree."""
        return self._perform(Script("disconnect"))

    def run(self, script: str | Script) -> Done:
        """Runs a script up to its first failure. Variables, defaults and connections stay."""
        return self._perform(Script(script) if isinstance(script, str) else script)
