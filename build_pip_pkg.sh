#!/bin/sh
# Builds a wheel, setting up whatever is missing.
set -eu

usage() {
  echo "Usage: $0 DIR [--tensorflow=VERSION|stable | --without-tensorflow] [--no-cuda]" \
    "[--machine=aarch64]" >&2
  exit 2
}

output= tensorflow= light=
for argument; do
  case $argument in
    --tensorflow=?*) tensorflow=${argument#*=} && export SEQOPS_TENSORFLOW="$tensorflow" ;;
    --without-tensorflow) light=yes ;;
    --machine=?*) export SEQOPS_MACHINE="${argument#*=}" ;;
    --no-cuda) export SEQOPS_CUDA=0 ;;
    -*) usage ;;
    *) if [ -z "$output" ]; then output=$argument; else usage; fi ;;
  esac
done
[ -n "$output" ] && { [ -z "$light" ] || [ -z "$tensorflow" ]; } || usage
mkdir -p "$output"
output=$(cd "$output" && pwd)
cd "$(dirname "$0")"
if [ -n "$light" ]; then
  make light-environment
  cd python
  ../out/light-venv/bin/python -m hatchling build --target wheel --directory "$output"
else
  make environment
  .venv/bin/python -m hatchling build --target wheel --directory "$output"
fi
