#!/usr/bin/env bash
# on_minimal_debian.sh FOLDER: checks that ./dev installs everything that it needs. It
# installs a minimal Debian 12 into FOLDER, and in a chroot there runs `./dev demo` and
# `./dev test` on the last commit. It must run as root.
set -euo pipefail
root=$(realpath -m "${1:?give a folder for the new system}")
cd "$(dirname "$0")/.."
# shellcheck source=scripts/setup.sh
source scripts/setup.sh

need_packages debootstrap
[[ -d $root ]] || debootstrap --variant=minbase bookworm "$root"
cp /etc/hosts /etc/resolv.conf "$root/etc"
# This machine may reach its package index through a proxy with its own certificate.
cp /etc/ssl/certs/ca-certificates.crt "$root/etc/outer-certificates.crt"
git init -q "$root/gpuprof"
git -C "$root/gpuprof" fetch -q "$PWD" HEAD
git -C "$root/gpuprof" reset -q --hard FETCH_HEAD

# The private mount namespace removes the mounts when the command ends.
# shellcheck disable=SC2016
unshare --mount bash -ec '
  for folder in dev proc sys; do mount --rbind /$folder "$0/$folder"; done
  chroot "$0" env -i HOME=/root PATH=/usr/sbin:/usr/bin PIP_CERT=/etc/outer-certificates.crt \
    bash -ec "cd /gpuprof; ./dev demo; ./dev test"' "$root"
