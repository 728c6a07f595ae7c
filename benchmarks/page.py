"""The page's start-up time, its latency, and its answers and memory under load.

python benchmarks/page.py [--clients 32] [--requests 50]      # Linux or macOS
"""

import argparse
import socket
import statistics
import subprocess
import sys
import tempfile
import time
import urllib.request
from concurrent.futures import ThreadPoolExecutor
from itertools import product
from pathlib import Path

from gradio_client import Client

from mt import Translator

APP = Path(__file__).parents[1] / "app.py"
SUBJECTS = ["My brother", "The old woman", "A small child", "Our teacher", "The doctor", "His friend", "Nobody", "She"]
ACTIONS = ["bought a car", "lost the key", "read the letter", "cooked dinner", "opened the window"]
PLACES = ["at home", "in the city", "near the river", "after school", "last night", "on Monday", "again", "in winter"]
ENDINGS = [".", " with me.", " for you.", " as usual.", " by mistake."]


def resident_megabytes(process: subprocess.Popen) -> float:
    return int(subprocess.check_output(["ps", "-o", "rss=", "-p", str(process.pid)])) / 1024


def wait_for_page(url: str, process: subprocess.Popen) -> None:
    while process.poll() is None:
        try:
            return urllib.request.urlopen(url).close()
        except OSError:
            time.sleep(0.05)
    raise SystemExit("app.py failed")


def measure(url: str, process: subprocess.Popen, clients: int, requests: int) -> None:
    texts = [f"{s} {a} {p}{e}" for s, a, p, e in product(SUBJECTS, ACTIONS, PLACES, ENDINGS)][: clients * requests]
    connections = [Client(url, verbose=False, analytics_enabled=False) for _ in range(clients)]
    seconds = []
    for text in texts[::16]:
        started = time.perf_counter()
        connections[0].predict(text, "en-zh", 4, api_name="/translate")
        seconds.append(time.perf_counter() - started)
    print(f"one sentence: median {1000 * statistics.median(seconds):.0f} ms, slowest {1000 * max(seconds):.0f} ms")

    directions = ["en-zh", "en-de"]
    translators = [Translator.load(direction) for direction in directions]
    expected = [translators[n % 2].translate(texts[n::clients]) for n in range(clients)]

    def right_answers(n: int) -> int:
        answers = (
            connections[n].predict(text, directions[n % 2], 4, api_name="/translate") for text in texts[n::clients]
        )
        return sum(answer == wanted for answer, wanted in zip(answers, expected[n], strict=True))

    print(f"before the load: {resident_megabytes(process):.0f} MB")
    for _ in range(2):
        started = time.perf_counter()
        with ThreadPoolExecutor(clients) as pool:
            right = sum(pool.map(right_answers, range(clients)))
        speed = len(texts) / (time.perf_counter() - started)
        print(f"{clients} clients: {right} of {len(texts)} right, {speed:.0f}/s, {resident_megabytes(process):.0f} MB")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--clients", type=int, default=32)
    parser.add_argument("--requests", type=int, default=50)
    options = parser.parse_args()
    with socket.create_server(("127.0.0.1", 0)) as probe:
        port = probe.getsockname()[1]
    with tempfile.TemporaryDirectory() as folder:  # with no runs, so the bundled models answer
        started, url = time.perf_counter(), f"http://127.0.0.1:{port}"
        process = subprocess.Popen([sys.executable, str(APP), "--port", str(port)], cwd=folder)
        try:
            wait_for_page(url, process)
            print(f"the page answers after {time.perf_counter() - started:.1f} s")
            measure(url, process, options.clients, options.requests)
        finally:
            process.terminate()
            process.wait()


if __name__ == "__main__":
    main()
