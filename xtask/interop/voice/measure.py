"""Measures our voice beside LiveKit's Python client: `measure.py SERVER OUR_PEER short|full`.

It prints each figure with its target, and fails if one is missed.
The calls that it compares run at the same time, so they meet the same machine.
"""

import contextlib
import os
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from pathlib import Path

import server
from speech import MAX_DELAY, Score, Speech

PYTHON_PEER = [sys.executable, str(Path(__file__).with_name("peer.py"))]
BASELINE = "Python to Python"
# For subscriptions to be made, and for jitter buffers to find their level.
SETTLING = 3.0
DELAY_CALLS = 6
CROWD = 20
CROWD_SECONDS = 15.0


class Peer:
    """A process that behaves as `comms-livekit/examples/voice_peer.rs` describes."""

    def __init__(self, process: subprocess.Popen[str]) -> None:
        assert process.stdin and process.stdout
        self.input, self.output, self.id = process.stdin, process.stdout, process.pid

    def await_ready(self) -> None:
        if self.output.readline() != "ready\n":
            raise RuntimeError("a peer could not join")

    def start(self) -> None:
        print(file=self.input, flush=True)

    def finish(self) -> int:
        """Returns how many speakers it heard."""
        self.input.close()
        return int(self.output.readline())

    def cpu_seconds(self) -> float:
        fields = Path(f"/proc/{self.id}/stat").read_text().rpartition(")")[2].split()
        return (int(fields[11]) + int(fields[12])) / os.sysconf("SC_CLK_TCK")

    def peak_megabytes(self) -> float:
        status = Path(f"/proc/{self.id}/status").read_text()
        return int(status.partition("VmHWM:")[2].split()[0]) * 1024 / 1e6


@contextlib.contextmanager
def joined(commands: list[list[str]]) -> Iterator[list[Peer]]:
    with contextlib.ExitStack() as stack:
        peers = []
        for command in commands:
            process = subprocess.Popen(
                command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True
            )
            stack.enter_context(process)
            stack.callback(process.kill)
            peers.append(Peer(process))
        for peer in peers:
            peer.await_ready()
        time.sleep(SETTLING)
        for peer in peers:
            peer.start()
        yield peers


class Table:
    def __init__(self, server_program: str, our_peer: str, folder: Path) -> None:
        self.server, self.folder = server_program, folder
        self.programs = {"ours": [our_peer], "Python": PYTHON_PEER}
        self.has_missed = False

    def row(self, what: str, figure: str, target: str = "", is_met: bool = True) -> None:
        self.has_missed |= not is_met
        verdict = target and f"{'met' if is_met else 'MISSED'}: {target}"
        print(f"{what:<48}{figure:>10}   {verdict}", flush=True)

    def calls(self, sentences: int, link: server.BadLink | None) -> dict[str, Score]:
        """Three calls of two peers, who both speak. Scores each way that a pair can have."""
        speech = Speech(self.folder / "speech", sentences, pause=0.6)
        kinds = ["Python", "Python", "ours", "Python", "ours", "ours"]
        logs = [self.folder / f"peer-{number}" for number in range(len(kinds))]
        commands = [
            [
                *self.programs[kind],
                server.URL,
                str(speech.path),
                str(log),
                server.token(f"call-{n // 2}", n),
            ]
            for n, (kind, log) in enumerate(zip(kinds, logs))
        ]
        with server.running(self.server, link), joined(commands) as peers:
            time.sleep(speech.seconds + MAX_DELAY)
            heard = [peer.finish() for peer in peers]
        if heard != [1] * len(peers):
            raise RuntimeError(f"{kinds} heard {heard} speakers, and not one each")
        if link and sum(count > 20 * speech.seconds for count in link.relayed.values()) < len(
            peers
        ):
            raise RuntimeError(f"audio went around the bad link, which relayed {link.relayed}")
        return {
            f"{kinds[n]} to {kinds[n ^ 1]}": speech.score(logs[n], logs[n ^ 1])
            for n in (0, 2, 3, 4)
        }

    def clean(self) -> None:
        scores = self.calls(8, None)
        baseline = scores.pop(BASELINE)
        self.row(f"STOI, clean, {BASELINE}", f"{baseline.stoi:.3f}")
        for way, score in scores.items():
            self.row(
                f"STOI, clean, {way}", f"{score.stoi:.3f}", "at least 0.95", score.stoi >= 0.95
            )
        self.row(f"Delay, clean, {BASELINE}", f"{baseline.delay_ms:.0f} ms")
        for way, score in scores.items():
            self.row(
                f"Delay, clean, {way}",
                f"{score.delay_ms:.0f} ms",
                "at most 100 ms",
                score.delay_ms <= 100,
            )

    def delay(self) -> None:
        """Two clocks that step by 10 ms put any one call's delay within 10 ms, so this takes several."""
        runs = [self.calls(3, None) for _ in range(DELAY_CALLS)]
        delays = {way: statistics.mean(run[way].delay_ms for run in runs) for way in runs[0]}
        baseline = delays.pop(BASELINE)
        self.row(f"Mean delay, {BASELINE}", f"{baseline:.0f} ms")
        for way, delay in delays.items():
            target = "at most the Python pair's"
            self.row(f"Mean delay, {way}", f"{delay:.0f} ms", target, delay <= baseline)

    def lossy(self, is_compared: bool) -> None:
        """One call's score varies by 0.01 or so, which is too much for CI to compare two."""
        scores = self.calls(16, server.BadLink(loss=0.05, jitter=0.030))
        baseline = scores.pop(BASELINE)
        self.row(f"STOI, lossy, {BASELINE}", f"{baseline.stoi:.3f}")
        floor = baseline.stoi - 0.03 if is_compared else 0.93
        target = "within 0.03 of the Python pair" if is_compared else f"at least {floor}"
        for way, score in scores.items():
            self.row(f"STOI, lossy, {way}", f"{score.stoi:.3f}", target, score.stoi >= floor)
        for way, score in ({BASELINE: baseline} | scores).items():
            self.row(f"Delay, lossy, {way}", f"{score.delay_ms:.0f} ms")

    def crowd(self) -> None:
        """Both listen in one room, in which twenty of our peers speak without a pause."""
        speech = Speech(self.folder / "speech", 8, pause=0)
        tokens = [server.token("crowd", number) for number in range(CROWD + 2)]
        commands = [
            [*program, server.URL, "-", "-", tokens.pop()] for program in self.programs.values()
        ]
        commands.append([*self.programs["ours"], server.URL, str(speech.path), "-", *tokens])
        with server.running(self.server), joined(commands) as (*listeners, _):
            time.sleep(SETTLING)
            before = [peer.cpu_seconds() for peer in listeners]
            time.sleep(CROWD_SECONDS)
            cpu = [
                100 * (peer.cpu_seconds() - was) / CROWD_SECONDS
                for peer, was in zip(listeners, before)
            ]
            memory = [peer.peak_megabytes() for peer in listeners]
            heard = [peer.finish() for peer in listeners]
        if heard != [CROWD, CROWD]:
            raise RuntimeError(f"ours and Python heard {heard} of {CROWD} speakers")
        for what, unit, (ours, python) in (("CPU", "%", cpu), ("Memory", "MB", memory)):
            self.row(f"{what}, {CROWD} speakers, Python", f"{python:.1f} {unit}")
            target = "at most half of Python's"
            self.row(
                f"{what}, {CROWD} speakers, ours", f"{ours:.1f} {unit}", target, ours <= python / 2
            )


def main(server_program: str, our_peer: str, extent: str) -> int:
    with tempfile.TemporaryDirectory() as folder:
        table = Table(server_program, our_peer, Path(folder))
        table.clean()
        table.lossy(is_compared=extent == "full")
        if extent == "full":
            table.delay()
            table.crowd()
    return int(table.has_missed)


if __name__ == "__main__":
    sys.exit(main(*sys.argv[1:]))
