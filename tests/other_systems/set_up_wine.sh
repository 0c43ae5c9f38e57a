#!/usr/bin/env bash
# Makes a Wine prefix with Windows's CPython, and in C:\venv what `pip install ".[cpu]"` brings there.
set -euo pipefail
export WINEPREFIX=$1 WINEDEBUG=-all WINEDLLOVERRIDES='mscoree,mshtml=;winemenubuilder.exe=d;ucrtbase=n,b'
uv=$2 drive=$1/drive_c
trap 'wineserver -k || true; wineserver -w' EXIT

rm -rf "$WINEPREFIX"
mkdir -p "$WINEPREFIX"
wine wineboot --init </dev/null >/dev/null 2>&1
wine winecfg -v win10 </dev/null

micromamba create --yes --quiet --platform win-64 --prefix "$drive/python" \
    --override-channels --channel conda-forge python=3.12
rm -r "$drive/python/lib"           # Wine would take it for Lib
rm "$drive/python/DLLs/_wmi.pyd"    # Wine 8 aborts in it, and Python does without
: | wine 'C:\python\python.exe' -m venv --without-pip 'C:\venv' 2>&1 | cat

# Unlike pip, uv reads the markers in pyproject.toml as for the other system.
packages=$drive/venv/Lib/site-packages
"$uv" pip install --quiet --python-platform x86_64-pc-windows-msvc --python-version 3.12 --link-mode copy \
    --target "$packages" --requirements pyproject.toml --extra cpu
mv "$packages/Library" "$drive/venv/"
: | wine 'C:\venv\Scripts\python.exe' -c 'import pyopencl, psutil, rich.console' 2>&1 | cat
touch "$WINEPREFIX/ready"
