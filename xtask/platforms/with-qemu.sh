#!/bin/sh
# Runs a 64-bit ARM program under QEMU, and so too the programs that it starts. The handler is
# registered in a namespace of its own, so the machine's settings stay as they are.
set -eu
if [ "$1" != --inside ]; then
    exec unshare --user --map-root-user --mount sh "$0" --inside "$@"
fi
shift
mount -t binfmt_misc binfmt_misc /proc/sys/fs/binfmt_misc
# An ELF file names its machine at byte 18.
printf ':arm64:M:18:\\xb7\\x00::%s:' "$(command -v qemu-aarch64)" >/proc/sys/fs/binfmt_misc/register
QEMU_LD_PREFIX=/usr/aarch64-linux-gnu exec "$@"
