#!/bin/sh
# Runs a program in a network of its own, from which no packet can leave the machine.
# LiveKit's client ignores loopback when it looks for addresses, so it is given a veth pair.
set -eu
exec unshare --net --map-root-user sh -euc '
    PATH="$PATH:/usr/sbin:/sbin"
    ip link set lo up
    ip link add near type veth peer name far
    ip address add 10.99.0.1/24 dev near
    ip link set near up
    ip link set far up
    exec "$@"
' isolate "$@"
