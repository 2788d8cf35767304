#!/bin/sh
# Runs a program in a network of its own, from which no packet can leave the machine.
# LiveKit's client ignores loopback when it looks for addresses, so it is given a veth pair.
# A test plays a firewall with rules that come before the local table and lead to a dead end.
set -eu
exec unshare --net --map-root-user sh -euc '
    PATH="$PATH:/usr/sbin:/sbin"
    ip link set lo up
    ip link add near type veth peer name far
    ip address add 10.99.0.1/24 dev near
    ip link set near up
    ip link set far up
    ip rule add preference 100 lookup local
    ip rule delete preference 0
    export INTEROP_ADDRESS=10.99.0.1 INTEROP_DEAD_END_TABLE=9
    ip route add default via 10.99.0.2 table $INTEROP_DEAD_END_TABLE
    exec "$@"
' isolate "$@"
