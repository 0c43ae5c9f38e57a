#!/usr/bin/env bash
# Unpacks Intel's, AMD's and Mesa's GPU drivers from Debian sid into a folder. Nothing is installed.
set -euo pipefail
root=$1
here=$(dirname "$0")
rm -rf "$root"
mkdir -p "$root"/apt/{lists,archives}/partial "$root/apt/no-sources"
touch "$root/apt/status"

# sid comes from the mirror that this machine uses.
mirror=$(apt-get indextargets --format '$(REPO_URI)' 'Origin: Debian' 'Label: Debian' | sed -n 1p)
echo "deb [signed-by=/usr/share/keyrings/debian-archive-keyring.gpg] $mirror sid main" >"$root/apt/sources.list"
apt=(apt-get -qq -o APT::Sandbox::User="$(id -un)" -o Debug::NoLocking=1
    -o Dir::State="$root/apt" -o Dir::State::status="$root/apt/status" -o Dir::Cache="$root/apt"
    -o Dir::Etc::SourceList="$root/apt/sources.list" -o Dir::Etc::SourceParts="$root/apt/no-sources")
download() { "${apt[@]}" install --yes --download-only --no-install-recommends "$@"; }

"${apt[@]}" update
# The tests put this tree in the place of /usr, so it also needs a shell and what Python is linked against.
download bash dash coreutils libc-bin python3 clinfo \
    intel-opencl-icd intel-opencl-icd-legacy mesa-opencl-icd mesa-drm-shim mesa-vulkan-drivers
download rocm-opencl-icd # apart, as apt would not install it beside Mesa's
find "$root/apt/archives" -name '*.deb' -print0 | xargs -0 -P "$(nproc)" -I{} dpkg-deb --extract {} "$root"
rm -r "$root/apt"

cp -rL /usr/lib/clc "$root/libclc-14" # Debian 12's, which mesa-opencl-icd brings

cc -std=gnu11 -Wall -Werror -shared -fPIC -o "$root/librocm_no_card.so" "$here/rocm_no_card.c" -ldl
touch "$root/ready"
