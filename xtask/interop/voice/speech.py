"""The speech that is sent, and the scoring of what is heard."""

import itertools
import subprocess
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from numpy.typing import NDArray
from pystoi import stoi
from scipy import signal

RATE = 48_000
SAMPLES = RATE // 100
LOG = np.dtype([("time", "<f8"), ("samples", "<i2", SAMPLES)])
ESPEAK_RATE = 22_050
WAV_HEADER = 44
MAX_DELAY = 1.0
SENTENCES = [
    "Meet me by the fountain in the plaza.",
    "The gallery opens its doors at six.",
    "Jump across and pick up the blue key.",
    "Which parcel did you build the tower on?",
    "She found a hat behind the music stage.",
    "Five of us are waiting for the next round.",
    "Turn left where the path splits in two.",
    "That jacket would look good with your boots.",
]
VOICES = ["en-us", "en-gb+f3"]

Samples = NDArray[np.float64]


@dataclass
class Score:
    stoi: float
    delay_ms: float


class Speech:
    """Sentences in a man's and a woman's voice, over a microphone's hiss at -66 dB."""

    def __init__(self, path: Path, count: int, pause: float) -> None:
        pieces: list[Samples] = []
        self.sentences: list[slice] = []
        for number, text in zip(range(count), itertools.cycle(SENTENCES)):
            voice = VOICES[(number + number // len(SENTENCES)) % len(VOICES)]
            wav = subprocess.check_output(["espeak-ng", "--stdout", "-z", "-v", voice, text])
            spoken = np.frombuffer(wav[WAV_HEADER:], "<i2").astype(float)
            pieces.append(np.zeros(int(pause * RATE)))
            start = sum(map(len, pieces))
            pieces.append(signal.resample_poly(spoken, RATE, ESPEAK_RATE) / 2)
            self.sentences.append(slice(start, start + len(pieces[-1])))
        whole = np.concatenate(pieces)
        whole = np.pad(whole, (0, -len(whole) % SAMPLES))
        self.samples = whole + np.random.default_rng(1).normal(0, 16, len(whole))
        self.seconds = len(whole) / RATE
        self.path = path
        self.samples.astype("<i2").tofile(path)

    def score(self, speaker: Path, listener: Path) -> Score:
        """Finds each sentence in what was pulled, by cross-correlation, and compares the two."""
        pushed, pulled = (
            np.fromfile(f"{speaker}.pushed", LOG),
            np.fromfile(f"{listener}.pulled", LOG),
        )
        heard = np.pad(pulled["samples"].ravel().astype(float), (0, 10 * RATE))
        said, found, delays = [], [], []
        for sentence in self.sentences:
            original = self.samples[sentence]
            first = np.searchsorted(pulled["time"], pushed["time"][sentence.start // SAMPLES])
            window = heard[first * SAMPLES :][: len(original) + int(MAX_DELAY * RATE)]
            lag = int(np.argmax(np.abs(signal.correlate(window, original, "valid"))))
            said.append(original)
            found.append(window[lag : lag + len(original)])
            steps = np.arange(0, len(original), SAMPLES)
            pull_times = time_of(pulled["time"], first * SAMPLES + lag + steps)
            delays.append(pull_times - time_of(pushed["time"], sentence.start + steps))
        quality = stoi(np.concatenate(said), np.concatenate(found), RATE)
        return Score(quality, 1000 * float(np.median(np.concatenate(delays))))


def time_of(times: Samples, numbers: NDArray[np.int64]) -> Samples:
    """When the samples with these numbers passed: the time of their call, plus their place in it."""
    return times.take(numbers // SAMPLES, mode="clip") + numbers % SAMPLES / RATE
