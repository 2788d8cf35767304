"""A LiveKit server on loopback, with a bad link in front of it if one is asked for."""

import base64
import contextlib
import heapq
import hmac
import json
import os
import random
import select
import socket
import subprocess
import threading
import time
from collections.abc import Iterator

KEY, SECRET = "testkey", "a-throwaway-secret-for-loopback-tests"
# The ports are free, since the check has a network to itself.
PORT, UDP_PORT = 7880, 7882
HOST, LINK_HOST = "127.0.0.1", "127.0.0.2"
URL = f"ws://{HOST}:{PORT}"

Address = tuple[str, int]


def token(room: str, number: int) -> str:
    """Lets the wallet with this number into a room."""

    def encode(data: bytes) -> str:
        return base64.urlsafe_b64encode(data).decode().rstrip("=")

    grants = {"roomJoin": True, "room": room}
    claims = {"iss": KEY, "sub": f"0xabc{number:037x}", "exp": int(time.time()) + 3600}
    parts = ({"alg": "HS256", "typ": "JWT"}, claims | {"video": grants})
    signed = ".".join(encode(json.dumps(part).encode()) for part in parts)
    return f"{signed}.{encode(hmac.digest(SECRET.encode(), signed.encode(), 'sha256'))}"


class BadLink:
    """Relays UDP. Each RTP or RTCP packet, in either direction, is lost or delayed at random."""

    def __init__(self, loss: float, jitter: float) -> None:
        self.loss, self.jitter = loss, jitter
        self.is_open = True
        self.relayed: dict[Address, int] = {}

    def run(self) -> None:
        chance = random.Random(1)
        front = socket.socket(type=socket.SOCK_DGRAM)
        front.bind((LINK_HOST, UDP_PORT))
        backs: dict[Address, socket.socket] = {}
        clients: dict[socket.socket, Address] = {}
        queue: list[tuple[float, bytes, Address, socket.socket]] = []
        while self.is_open:
            wait = max(queue[0][0] - time.monotonic(), 0) if queue else 0.1
            for ready in select.select([front, *clients], [], [], wait)[0]:
                packet, sender = ready.recvfrom(2048)
                if ready is front and sender not in backs:
                    backs[sender] = socket.socket(type=socket.SOCK_DGRAM)
                    clients[backs[sender]] = sender
                to, by = (
                    ((HOST, UDP_PORT), backs[sender]) if ready is front else (clients[ready], front)
                )
                if packet[0] >> 6 != 2:
                    by.sendto(packet, to)
                elif chance.random() >= self.loss:
                    due = time.monotonic() + chance.uniform(0, self.jitter)
                    heapq.heappush(queue, (due, packet, to, by))
            while queue and queue[0][0] <= time.monotonic():
                _, packet, to, by = heapq.heappop(queue)
                by.sendto(packet, to)
                if by is front:
                    self.relayed[to] = self.relayed.get(to, 0) + 1
        for opened in (front, *clients):
            opened.close()


@contextlib.contextmanager
def running(program: str, link: BadLink | None = None) -> Iterator[None]:
    """The server names the link's address as its own, and being ICE-lite it finds no other path."""
    rtc = {
        "node_ip": LINK_HOST if link else HOST,
        "use_external_ip": False,
        "use_ice_lite": True,
        "udp_port": UDP_PORT,
        "tcp_port": 0,
        "enable_loopback_candidate": True,
        "ips": {"includes": [f"{HOST}/32"]},
        # With none named, clients would be handed public ones.
        "stun_servers": [f"{HOST}:3478"],
    }
    config = {"port": PORT, "bind_addresses": [HOST], "keys": {KEY: SECRET}, "rtc": rtc}
    logs = None if "INTEROP_VERBOSE" in os.environ else subprocess.DEVNULL
    with contextlib.ExitStack() as stack:
        command = [program, "--config-body", json.dumps(config)]
        server = stack.enter_context(subprocess.Popen(command, env={}, stdout=logs, stderr=logs))
        stack.callback(server.kill)
        if link:
            threading.Thread(target=link.run, daemon=True).start()
            stack.callback(setattr, link, "is_open", False)
        deadline = time.monotonic() + 30
        while True:
            with socket.socket() as probe:
                if probe.connect_ex((HOST, PORT)) == 0:
                    break
            if server.poll() is not None or time.monotonic() > deadline:
                raise RuntimeError("the server did not start; set INTEROP_VERBOSE to see why")
            time.sleep(0.05)
        yield
