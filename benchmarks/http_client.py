"""Runs in the guest: requests on a seeded schedule that does not wait for answers, as `load` makes them.

Usage: http_client.py PORT PATH REQUESTS_PER_SECOND SECONDS SEED
"""

import random
import socket
import sys
import time
from concurrent.futures import ThreadPoolExecutor


def latency(port: int, path: str, due: float) -> float:
    with socket.create_connection(("127.0.0.1", port), timeout=400) as connection:
        connection.sendall(f"GET {path} HTTP/1.0\r\n\r\n".encode())
        answer = connection.makefile("rb").read()
    if not answer.startswith(b"HTTP/1.0 200"):
        sys.exit(f"the server answered {answer[:40]!r}")
    return time.monotonic() - due


def main(port: int, path: str, per_second: float, seconds: float, seed: int) -> None:
    rng, due, requests = random.Random(seed), time.monotonic(), []
    with ThreadPoolExecutor(max_workers=256) as pool:
        for _ in range(int(per_second * seconds)):
            due += rng.expovariate(per_second)
            time.sleep(max(0.0, due - time.monotonic()))
            requests.append(pool.submit(latency, port, path, due))
    latencies = sorted(request.result() for request in requests)
    print(f"p99_ms {latencies[len(latencies) * 99 // 100] * 1e3:.1f}")


if __name__ == "__main__":
    main(int(sys.argv[1]), sys.argv[2], float(sys.argv[3]), float(sys.argv[4]), int(sys.argv[5]))
