"""ibraw as the link partner of a design under cocotb. No timer here reads the wall clock."""

try:
    import cocotb as _  # noqa: F401
except ModuleNotFoundError as error:
    raise ModuleNotFoundError("ibraw.cocotb needs cocotb: install ibraw[cocotb]", name="cocotb") from error

from ._link import Link
from ._requester import RequesterModel
from ._scoreboard import Scoreboard
from ._suite import Qp, QpRequest, Target, conformance

__all__ = ["Link", "Qp", "QpRequest", "RequesterModel", "Scoreboard", "Target", "conformance"]
