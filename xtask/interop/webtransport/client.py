"""Holds `pulse serve --webtransport` against aioquic. Usage: client.py PULSE_PROGRAM

The framing, the protobuf and the signatures are written out here, so nothing is shared with the relay.
"""

import asyncio
import datetime
import hashlib
import json
import os
import signal
import ssl
import struct
import sys
import tempfile
import time
import urllib.request
from collections.abc import AsyncIterator, Callable
from contextlib import asynccontextmanager
from pathlib import Path
from typing import Any
from urllib.parse import urlsplit

from aioquic.asyncio import QuicConnectionProtocol, connect
from aioquic.buffer import Buffer
from aioquic.h3.connection import H3Connection
from aioquic.h3.events import DatagramReceived, DataReceived, HeadersReceived
from aioquic.quic.configuration import QuicConfiguration
from aioquic.quic.events import QuicEvent, StreamDataReceived
from cryptography import x509
from cryptography.hazmat.primitives import hashes, serialization
from cryptography.hazmat.primitives.asymmetric import ec
from eth_keys.datatypes import PrivateKey
from eth_utils import keccak

CLOSE_CAPSULE = 0x2843
PARCEL = 48488
# The fields of ServerMessage.
VERDICT, DELTA, JOINED, LEFT = 1, 3, 4, 5

Message = dict[int, Any]


def varint(number: int) -> bytes:
    return bytes([number]) if number < 128 else bytes([128 | number & 127]) + varint(number >> 7)


def encode(fields: Message) -> bytes:
    encoded = b""
    for field, value in fields.items():
        if isinstance(value, int):
            encoded += varint(field << 3) + varint(value)
        else:
            body = encode(value) if isinstance(value, dict) else value
            encoded += varint(field << 3 | 2) + varint(len(body)) + body
    return encoded


def decode(data: bytes) -> Message:
    fields: Message = {}
    rest = Buffer(data=data)

    def number() -> int:
        byte = rest.pull_uint8()
        return byte if byte < 128 else byte & 127 | number() << 7

    while not rest.eof():
        tag = number()
        fields[tag >> 3] = rest.pull_bytes(number()) if tag & 7 == 2 else number()
    return fields


def frame(message: Message) -> bytes:
    body = encode(message)
    return struct.pack(">I", len(body)) + body


def handshake(wallet: PrivateKey, signer: PrivateKey | None = None) -> bytes:
    stamp = str(time.time_ns() // 1_000_000)
    payload = f"connect:/:{stamp}:{{}}"
    digest = keccak(f"\x19Ethereum Signed Message:\n{len(payload)}{payload}".encode())
    signed = (signer or wallet).sign_msg_hash(digest).to_bytes()
    signature = "0x" + (signed[:64] + bytes([signed[64] + 27])).hex()
    links = [
        {"type": "SIGNER", "payload": wallet.public_key.to_address(), "signature": ""},
        {"type": "ECDSA_SIGNED_ENTITY", "payload": payload, "signature": signature},
    ]
    headers = {f"x-identity-auth-chain-{at}": json.dumps(link) for at, link in enumerate(links)}
    headers |= {"x-identity-timestamp": stamp, "x-identity-metadata": "{}"}
    return frame({1: {1: json.dumps(headers).encode(), 3: {1: {1: PARCEL}, 5: b"main"}}})


def new_wallet() -> PrivateKey:
    return PrivateKey(os.urandom(32))


async def until(what: str, look: Callable[[], Any]) -> Any:
    for _ in range(2000):
        if found := look():
            return found
        await asyncio.sleep(0.01)
    raise TimeoutError(f"gave up waiting for {what}")


class Session(QuicConnectionProtocol):
    """One WebTransport session, and everything that has arrived on it."""

    def __init__(self, *arguments: Any, **named: Any) -> None:
        super().__init__(*arguments, **named)
        self.http = H3Connection(self._quic, enable_webtransport=True)
        self.id = self._quic.get_next_available_stream_id()
        self.stream: int | None = None
        self.status = self.unread = self.capsules = b""
        self.reliable: list[Message] = []
        self.datagrams: list[Message] = []

    def quic_event_received(self, event: QuicEvent) -> None:
        if isinstance(event, StreamDataReceived) and event.stream_id == self.stream:
            self.unread += event.data
            while len(self.unread) >= (end := 4 + int.from_bytes(self.unread[:4])):
                self.reliable.append(decode(self.unread[4:end]))
                self.unread = self.unread[end:]
            return
        for happened in self.http.handle_event(event):
            if isinstance(happened, HeadersReceived):
                self.status = dict(happened.headers)[b":status"]
            elif isinstance(happened, DataReceived):
                self.capsules += happened.data
            elif isinstance(happened, DatagramReceived):
                self.datagrams.append(decode(happened.data))

    def write(self, data: bytes, is_last: bool = False) -> None:
        if self.stream is None:
            self.stream = self.http.create_webtransport_stream(self.id)
        self._quic.send_stream_data(self.stream, data, end_stream=is_last)
        self.transmit()

    def send_datagram(self, data: bytes) -> None:
        self.http.send_datagram(self.id, data)
        self.transmit()

    def move(self, channel: int, counter: int, x: int) -> None:
        self.send_datagram(struct.pack(">BI", channel, counter) + encode({2: {1: {1: PARCEL, 2: x}}}))

    async def receives(self, kind: int) -> Message:
        found = await until(f"message {kind}", lambda: [it for it in self.reliable if kind in it])
        return decode(found[0][kind])

    async def sign_in(self, wallet: PrivateKey) -> None:
        self.write(handshake(wallet))
        assert await self.receives(VERDICT) == {1: 1}

    async def close_code(self) -> int:
        capsule = Buffer(data=await until("the close capsule", lambda: self.capsules))
        assert (capsule.pull_uint_var(), capsule.pull_uint_var()) == (CLOSE_CAPSULE, 4)
        return capsule.pull_uint32()

    def certificate(self) -> x509.Certificate:
        return self._quic.tls._peer_certificate


@asynccontextmanager
async def session(url: str, root: Path | None = None) -> AsyncIterator[Session]:
    config = QuicConfiguration(alpn_protocols=["h3"], max_datagram_frame_size=65536)
    if root:
        config.server_name = "localhost"
        config.load_verify_locations(str(root))
    else:
        config.verify_mode = ssl.CERT_NONE
    at = urlsplit(url)
    async with connect(at.hostname, at.port, configuration=config, create_protocol=Session) as it:
        request = {"method": "CONNECT", "protocol": "webtransport", "scheme": "https"}
        request |= {"authority": at.netloc, "path": "/"}
        it.http.send_headers(it.id, [(f":{k}".encode(), v.encode()) for k, v in request.items()])
        it.transmit()
        assert await until("the session", lambda: it.status) == b"200"
        yield it


@asynccontextmanager
async def pulse(*words: str) -> AsyncIterator[asyncio.subprocess.Process]:
    pipe, nothing = asyncio.subprocess.PIPE, asyncio.subprocess.DEVNULL
    running = await asyncio.create_subprocess_exec(
        sys.argv[1], "--json", *words, stdin=nothing, stdout=pipe
    )
    try:
        yield running
    finally:
        if running.returncode is None:
            running.terminate()
        await running.communicate()


@asynccontextmanager
async def relay(*words: str) -> AsyncIterator[dict[str, Any]]:
    async with pulse("serve", "--bind=0", "--http=0", "--webtransport=0", *words) as running:
        said: dict[str, Any] = {"process": running}
        while not {"listening_on", "http", "webtransport"} <= said.keys():
            said |= json.loads(await running.stdout.readline())
        yield said


async def the_certificate_can_be_pinned_by_what_the_realm_publishes() -> None:
    async with relay() as server, session(server["webtransport"]) as ada:
        direct = urllib.request.build_opener(urllib.request.ProxyHandler({}))
        comms = json.load(direct.open(server["http"] + "/about"))["comms"]
        certificate = ada.certificate()
        digest = hashlib.sha256(certificate.public_bytes(serialization.Encoding.DER)).hexdigest()
        assert comms["pulseWebTransport"] == server["webtransport"]
        assert comms["pulseCertificateHashes"] == server["certificate_hashes"] == [digest]
        assert certificate.public_key().curve.name == "secp256r1"
        assert (certificate.not_valid_after_utc - certificate.not_valid_before_utc).days < 14


async def frames_may_be_split_or_empty_and_stale_datagrams_are_dropped() -> None:
    async with relay() as server:
        async with session(server["webtransport"]) as ada:
            async with session(server["webtransport"]) as bob:
                wallet = new_wallet()
                await ada.sign_in(new_wallet())
                stream = frame({}) + handshake(wallet)
                for piece in stream[:2], stream[2:7], stream[7:100]:
                    bob.write(piece)
                    await asyncio.sleep(0.02)
                # The session outlives the client's half of the stream.
                bob.write(stream[100:], is_last=True)
                assert (await ada.receives(JOINED))[1].decode() == wallet.public_key.to_address()

                def seen() -> list[int]:
                    return [decode(it[DELTA]).get(6) for it in ada.datagrams]

                for channel, counter, x in (1, 2**32 - 1, 10), (1, 1, 20), (1, 0, 0), (2, 0, 40):
                    bob.move(channel, counter, x or 30)
                    await (until(f"x = {x}", lambda x=x: x in seen()) if x else asyncio.sleep(0.4))
                assert 30 not in seen()
            await ada.receives(LEFT)


async def a_player_on_enet_shares_the_world_and_the_limits() -> None:
    async with relay("--max-clients=2") as server, session(server["webtransport"]) as ada:
        wallet = new_wallet()
        await ada.sign_in(wallet)
        async with pulse("join", server["listening_on"], "--realm=main") as native:
            await ada.receives(JOINED)
            while wallet.public_key.to_address() not in (await native.stdout.readline()).decode():
                assert not native.stdout.at_eof()
            async with session(server["webtransport"]) as late:
                late.write(handshake(new_wallet()))
                assert await late.close_code() == 6


async def each_ending_has_its_code() -> None:
    async with relay() as server:
        url, wallet = server["webtransport"], new_wallet()
        async with session(url) as forger:
            forger.write(handshake(wallet, signer=new_wallet()))
            assert 1 not in await forger.receives(VERDICT)
        for corrupt in Session.send_datagram, Session.write:
            async with session(url) as ada:
                await ada.sign_in(new_wallet())
                for _ in range(40):
                    if not ada.capsules:
                        # Too short for a datagram, and too long a length for a frame.
                        corrupt(ada, struct.pack(">I", 4097))
                        await asyncio.sleep(0.02)
                assert await ada.close_code() == 16
        async with session(url) as ada:
            await ada.sign_in(new_wallet())
            for counter in range(300):
                ada.move(1, counter, counter % 200)
            assert await ada.close_code() == 9
        async with session(url) as first, session(url) as second:
            await first.sign_in(wallet)
            await second.sign_in(wallet)
            assert await first.close_code() == 4
            server["process"].send_signal(signal.SIGTERM)
            assert await second.close_code() == 1
            assert await server["process"].wait() == 0


def write_certificate(chain: Path, key: Path) -> int:
    private, now = ec.generate_private_key(ec.SECP256R1()), datetime.datetime.now(datetime.UTC)
    name, day = x509.Name.from_rfc4514_string("CN=localhost"), datetime.timedelta(days=1)
    serial = x509.random_serial_number()
    builder = x509.CertificateBuilder(name, name, private.public_key(), serial, now - day, now + day)
    names = x509.SubjectAlternativeName([x509.DNSName("localhost")])
    pem, old_style = serialization.Encoding.PEM, serialization.PrivateFormat.TraditionalOpenSSL
    chain.write_bytes(builder.add_extension(names, False).sign(private, hashes.SHA256()).public_bytes(pem))
    key.write_bytes(private.private_bytes(pem, old_style, serialization.NoEncryption()))
    return serial


async def a_certificate_from_files_is_reloaded_and_sessions_stay() -> None:
    with tempfile.TemporaryDirectory() as folder:
        chain, key = Path(folder, "chain.pem"), Path(folder, "key.pem")
        write_certificate(chain, key)
        async with relay(f"--tls-cert={chain}", f"--tls-key={key}") as server:
            async with session(server["webtransport"], root=chain) as ada:
                assert server["certificate_hashes"] == []
                await ada.sign_in(new_wallet())
                serial, presented = write_certificate(chain, key), None
                while presented != serial:
                    async with session(server["webtransport"]) as probe:
                        presented = probe.certificate().serial_number
                async with session(server["webtransport"], root=chain) as bob:
                    await bob.sign_in(new_wallet())
                    await ada.receives(JOINED)


for check in [
    the_certificate_can_be_pinned_by_what_the_realm_publishes,
    frames_may_be_split_or_empty_and_stale_datagrams_are_dropped,
    a_player_on_enet_shares_the_world_and_the_limits,
    each_ending_has_its_code,
    a_certificate_from_files_is_reloaded_and_sessions_stay,
]:
    asyncio.run(asyncio.wait_for(check(), 60))
    print("ok:", check.__name__.replace("_", " "))
