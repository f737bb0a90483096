"""Records and judges all that crosses a link."""

from __future__ import annotations

from collections.abc import Iterable
from typing import TYPE_CHECKING

from .._native import Checker, Packet, Writer
from .._results import Finding, Report

if TYPE_CHECKING:
    from .._types import StrPath

# What a MAC would drop a frame for. The checker sees frames only after the MAC.
WIRE_RULES = frozenset({"bad-fcs", "bad-preamble", "runt", "signalled-error"})
# These count whoever sent the frame that they name: they say that an exchange failed.
RULES_ON_OUTCOME = frozenset({"nak", "unanswered", "nothing-checked"})


class Scoreboard:
    """A strict check of both directions. A test sends bad frames on purpose, so only the design's count."""

    def __init__(self, pcap: StrPath | None, ignore: str | Iterable[str]) -> None:
        self.packets: list[Packet] = []
        """Every frame so far, in simulated time. A finding's `frame` counts them from 1."""
        self.errors: list[Finding] = []
        """The errors of the design so far."""
        self.report: Report | None = None
        """Once the link is closed, all of the check, with its warnings and the test's own errors."""
        self._ignored = {ignore} if isinstance(ignore, str) else set(ignore)
        self._checker = Checker(strict=True, ignore=self._ignored - WIRE_RULES)
        self._pcap = None if pcap is None else Writer(pcap)
        self._design_frames: set[int] = set()
        self._has_sent_illegal = False

    def ignore(self, *rules: str) -> None:
        """From now on does not hold these rules against the design."""
        Checker(ignore=set(rules) - WIRE_RULES)  # It refuses a misspelt one.
        self._ignored.update(rules)

    def _record(self, packet: Packet, *, from_design: bool, damage: tuple[str, str] | None = None) -> None:
        if self.report is not None:
            return
        self.packets.append(packet)
        number = len(self.packets)
        if from_design:
            self._design_frames.add(number)
        if self._pcap is not None:
            self._pcap.write(packet)
            # A simulator may end without unwinding Python.
            self._pcap.flush()
        if damage is not None:
            rule, message = damage
            self._blame([Finding(number, rule, "error", message, packet.time_ns, None, None)])
        self._blame(self._checker.feed(packet))

    def _blame(self, findings: Iterable[Finding]) -> None:
        for finding in findings:
            if finding.severity != "error" or finding.rule in self._ignored or finding in self.errors:
                continue
            if finding.frame not in self._design_frames and finding.rule not in RULES_ON_OUTCOME:
                self._has_sent_illegal |= finding.rule != "bad-icrc"
            # The checker takes an illegal request as unsent, though a design may rightly refuse it by its PSN.
            elif not (finding.rule == "ack-unsent" and self._has_sent_illegal):
                self.errors.append(finding)

    def _finish(self) -> None:
        if self.report is None:
            self.report = self._checker.finish()
            self._has_sent_illegal = False
            self._blame(self.report.findings)
            if self._pcap is not None:
                self._pcap.close()

    def __str__(self) -> str:
        return "\n".join(map(str, self.errors))
