#!/usr/bin/env bash
# Unpacks Debian's arm64 Python and PoCL, with clprobe's dependencies, to be run under qemu-user.
set -euo pipefail
root=$1 uv=$2
rm -rf "$root"
mkdir -p "$root"/apt/{lists,archives}/partial
touch "$root/apt/status"

# apt gets lists of its own, so the machine's stay as they are.
apt=(apt-get -qq -o APT::Architecture=arm64 -o APT::Architectures=arm64 -o APT::Sandbox::User="$(id -un)"
    -o Dir::State="$root/apt" -o Dir::State::status="$root/apt/status" -o Dir::Cache="$root/apt" -o Debug::NoLocking=1)
"${apt[@]}" update
"${apt[@]}" install --yes --download-only --no-install-recommends python3 pocl-opencl-icd
for package in "$root"/apt/archives/*.deb; do dpkg-deb --extract "$package" "$root"; done
rm -r "$root/apt"

version=$(basename "$(readlink "$root/usr/bin/python3")")
"$uv" pip install --quiet --python-platform aarch64-manylinux_2_28 --python-version "${version#python}" \
    --link-mode copy --target "$root/packages" --requirements pyproject.toml

# The machine may not know how to start arm64 programs, so each that is started gets a script.
mkdir "$root/scripts"
for program in python3 ld; do
    printf '#!/bin/sh\nexec qemu-aarch64 -L "%s" -0 "$0" "%s" "$@"\n' "$root" "$root/usr/bin/$program" >"$root/scripts/$program"
    chmod +x "$root/scripts/$program"
done
touch "$root/ready"
