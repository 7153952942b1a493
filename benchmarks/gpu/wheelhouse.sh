#!/usr/bin/env bash
# Fills wheelhouse/ with all that `make gpu-check` installs, so that it needs no network.
# Arguments name more engines. Run it with the Python and the architecture of the GPU's machine.
set -euo pipefail
cd "$(dirname "$0")/../.."
house=${WHEELHOUSE:-wheelhouse}
tools=$(mktemp -d)
trap 'rm -rf "$tools"' EXIT

# The Python that `make setup` takes.
for python in ${PYTHON:-python3.11 python3.12 python3}; do
  "$python" -m venv "$tools" 2>/dev/null && break
done
pip() { "$tools/bin/python" -m pip --quiet --disable-pip-version-check "$@"; }
pip install uv

extras=(--extra mjwarp)
for extra in "$@"; do extras+=(--extra "$extra"); done
# With ===, Torch is the lock's CUDA build, even where an index offers a +cpu one.
"$tools/bin/uv" export --quiet --frozen --python "$tools/bin/python" --no-hashes --no-emit-workspace \
  "${extras[@]}" | sed 's/^torch==/torch===/' >"$tools/requirements.txt"

rm -f "$house/.complete"
echo "Downloading about 3 GB into $house"
pip wheel --no-deps --wheel-dir "$house" -r "$tools/requirements.txt"
# These install and build our own packages.
pip wheel --wheel-dir "$house" uv hatchling editables
touch "$house/.complete"
echo "Done. 'make gpu-check' now installs from $house alone."
