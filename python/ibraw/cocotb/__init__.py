"""ibraw as the link partner of a design under cocotb. No timer here reads the wall clock."""

from importlib.util import find_spec as _find_spec

if not (_find_spec("cocotb") and _find_spec("cocotbext")):
    raise ModuleNotFoundError("ibraw.cocotb needs cocotb and cocotbext: install ibraw[cocotb]", name="cocotb")

from ._link import Link
from ._requester import RequesterModel
from ._scoreboard import Scoreboard
from ._suite import Qp, QpRequest, Target, conformance

__all__ = ["Link", "Qp", "QpRequest", "RequesterModel", "Scoreboard", "Target", "conformance"]
