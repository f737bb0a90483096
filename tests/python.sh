#!/usr/bin/env bash
# Builds the wheel, installs it in a fresh environment outside the checkout, and tests it there: ruff,
# mypy, stubtest, and pytest with the cocotb simulations. Arguments go to pytest.
set -euo pipefail
cd "$(dirname "$0")/.."

repository=$PWD
work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT
export PYTHONDONTWRITEBYTECODE=1 MYPY_CACHE_DIR=$work/mypy RUFF_NO_CACHE=true

python3 -m venv "$work/environment"
PATH=$work/environment/bin:$PATH
python -m pip install --quiet 'maturin>=1.9.4,<2' mypy ruff 'scapy==2.8.*'
maturin build --quiet --profile dev --strip --compatibility linux --out "$work/wheels"
wheels=("$work"/wheels/ibraw-*-abi3-*.whl)
python -m pip install --quiet "${wheels[0]}[cocotb]"

ruff check python examples
ruff format --check python examples
cd "$work"
mypy --strict --config-file "$repository/pyproject.toml" --package ibraw
mypy --strict --config-file "$repository/pyproject.toml" "$repository"/{python/tools/make_stubs.py,examples/responder/*.py}
python -m mypy.stubtest ibraw --mypy-config-file "$repository/pyproject.toml" \
    --allowlist "$repository/python/stubtest-allowlist.txt"
pytest --quiet -p no:cacheprovider --basetemp "$work/pytest" "$repository/python/tests" "$@"
