"""POST /translate: one client's latency, and the speed, answers and memory with many clients at once.

python benchmarks/http_api.py [--clients 32] [--requests 50] [--rounds 4]      # Linux
"""

import argparse
import json
import os
import socket
import statistics
import subprocess
import sys
import tempfile
import time
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from http.client import HTTPConnection
from itertools import product
from pathlib import Path

from page import ACTIONS, APP, ENDINGS, PLACES, SUBJECTS, resident_megabytes, wait_for_page

from mt import Translator

TARGETS = ["zh", "de"]  # half of the clients ask for each


def cpu_seconds(process: subprocess.Popen) -> float:
    user, system = Path(f"/proc/{process.pid}/stat").read_text().rpartition(")")[2].split()[11:13]
    return (int(user) + int(system)) / os.sysconf("SC_CLK_TCK")


def client(port: int, texts: list[str], target: str) -> tuple[list[str], list[float]]:
    """One request after another on one connection. Returns the answers, and the seconds that each took."""
    connection, answers, seconds = HTTPConnection("127.0.0.1", port), [], []
    for text in texts:
        body, started = json.dumps({"q": text, "source": "en", "target": target}).encode(), time.perf_counter()
        connection.request("POST", "/translate", body, {"Content-Type": "application/json"})
        answers.append(json.load(connection.getresponse()).get("translatedText"))
        seconds.append(time.perf_counter() - started)
    connection.close()
    return answers, seconds


def measure(port: int, process: subprocess.Popen, clients: int, requests: int, rounds: int) -> None:
    texts = [f"{s} {a} {p}{e}" for s, a, p, e in product(SUBJECTS, ACTIONS, PLACES, ENDINGS)][: clients * requests]
    shares, targets = [texts[n::clients] for n in range(clients)], [TARGETS[n % 2] for n in range(clients)]
    translators = {target: Translator.load(f"en-{target}") for target in TARGETS}
    expected = [translators[target].translate(share) for share, target in zip(shares, targets, strict=True)]
    for target in TARGETS:
        client(port, texts[:5], target)  # the first call loads libraries

    cpu = cpu_seconds(process)
    _, seconds = client(port, texts[::8], TARGETS[0])
    cpu = (cpu_seconds(process) - cpu) / len(seconds)
    print(
        f"1 client: median {1000 * statistics.median(seconds):.1f} ms, slowest {1000 * max(seconds):.0f} ms, "
        f"server CPU {1000 * cpu:.1f} ms a request, {resident_megabytes(process):.0f} MB"
    )
    for _ in range(rounds):
        cpu, started = cpu_seconds(process), time.perf_counter()
        with ThreadPoolExecutor(clients) as pool:
            results = list(pool.map(partial(client, port), shares, targets))
        speed, cpu = len(texts) / (time.perf_counter() - started), (cpu_seconds(process) - cpu) / len(texts)
        right = sum(
            answer == wanted
            for (answers, _), own in zip(results, expected, strict=True)
            for answer, wanted in zip(answers, own, strict=True)
        )
        print(
            f"{clients} clients: {right} of {len(texts)} right, {speed:.0f} a second, "
            f"server CPU {1000 * cpu:.1f} ms a request, {resident_megabytes(process):.0f} MB"
        )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--clients", type=int, default=32)
    parser.add_argument("--requests", type=int, default=50, help="from each client, in each round")
    parser.add_argument("--rounds", type=int, default=4)
    options = parser.parse_args()
    with socket.create_server(("127.0.0.1", 0)) as probe:
        port = probe.getsockname()[1]
    with tempfile.TemporaryDirectory() as folder:  # with no runs, so the bundled models answer
        process = subprocess.Popen([sys.executable, str(APP), "--port", str(port)], cwd=folder)
        try:
            wait_for_page(f"http://127.0.0.1:{port}", process)
            measure(port, process, options.clients, options.requests, options.rounds)
        finally:
            process.terminate()
            process.wait()


if __name__ == "__main__":
    main()
