"""LiveKit's own client in a call: `peer.py URL SPEECH LOG TOKEN`.

It behaves as `comms-livekit/examples/voice_peer.rs` does. Its settings are the library's defaults,
except that its source has no queue, which would only add delay.
"""

import asyncio
import itertools
import logging
import os
import struct
import sys
import time
from pathlib import Path

from livekit import rtc

RATE = 48_000
SAMPLES = RATE // 100


class Log:
    def __init__(self, stem: str, ending: str) -> None:
        self.path = None if stem == "-" else Path(f"{stem}.{ending}")
        self.records: list[bytes] = []

    def write(self, samples: bytes | memoryview) -> None:
        if self.path:
            self.records.append(struct.pack("<d", time.time()) + bytes(samples))

    def save(self) -> None:
        if self.path:
            self.path.write_bytes(b"".join(self.records))


async def speak(source: rtc.AudioSource, speech: bytes, started: asyncio.Event, log: Log) -> None:
    size = 2 * SAMPLES
    pieces = itertools.cycle(speech[at : at + size] for at in range(0, len(speech), size))
    start = time.monotonic()
    for step in itertools.count(1):
        await asyncio.sleep(start + step / 100 - time.monotonic())
        piece = bytes(size)
        if started.is_set():
            piece = next(pieces)
            log.write(piece)
        await source.capture_frame(rtc.AudioFrame(piece, RATE, 1, SAMPLES))


async def listen(track: rtc.Track, heard: set[str], log: Log) -> None:
    async for event in rtc.AudioStream(track, sample_rate=RATE, num_channels=1):
        log.write(event.frame.data)
        if track.sid not in heard and max(event.frame.data) > 1000:
            heard.add(track.sid)


async def main(url: str, speech: str, log: str, token: str) -> None:
    room, started = rtc.Room(), asyncio.Event()
    pushed, pulled = Log(log, "pushed"), Log(log, "pulled")
    heard: set[str] = set()
    tasks: list[asyncio.Task[None]] = []

    @room.on("track_subscribed")
    def subscribed(track: rtc.Track, *_: object) -> None:
        tasks.append(asyncio.create_task(listen(track, heard, pulled)))

    await room.connect(url, token)
    if speech != "-":
        source = rtc.AudioSource(RATE, 1, queue_size_ms=0)
        await room.local_participant.publish_track(
            rtc.LocalAudioTrack.create_audio_track("mic", source),
            rtc.TrackPublishOptions(source=rtc.TrackSource.SOURCE_MICROPHONE),
        )
        speaking = speak(source, Path(speech).read_bytes(), started, pushed)
        tasks.append(asyncio.create_task(speaking))
    print("ready", flush=True)
    while await asyncio.to_thread(sys.stdin.readline):
        started.set()
    for task in tasks:
        task.cancel()
    pushed.save()
    pulled.save()
    print(len(heard), flush=True)
    await room.disconnect()
    # The library's threads abort noisily if they call into an interpreter that is shutting down.
    os._exit(0)


if "INTEROP_VERBOSE" not in os.environ:
    logging.getLogger("livekit").setLevel(logging.CRITICAL)
asyncio.run(main(*sys.argv[1:]))
