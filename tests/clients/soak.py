"""Loads a private server at ten times its capacity, with disconnects and malformed requests.

Fails unless every request that stays is answered or refused, and memory stays flat.
"""

import argparse
import asyncio
import collections
import json
import random
import statistics
import sys
import tempfile
import time

from servers import Ganglion

OVERLOAD = 10
PARALLEL = 8
# The caches are small, so that they are full early and any later growth is a leak.
CONFIG = {
    "inference": {
        "parallel": PARALLEL,
        "max_queue": 16,
        "context": 256,
        "cache_tokens": 1024,
        "answer_cache": "32KiB",
    },
    "server": {"client_timeout": "2s"},
}
MOST_GROWTH = 8_000_000


def http(path, body):
    return (
        f"POST {path} HTTP/1.1\r\nConnection: close\r\nContent-Length: {len(body)}\r\n\r\n".encode()
        + body
    )


def sound_request(chance):
    # One in ten repeats, for the cache and for merging.
    number = chance.randrange(5 if chance.random() < 0.1 else 10**9)
    own = random.Random(number)
    body = {"stream": own.random() < 0.5, "max_tokens": 16, "options": {"num_predict": 16}}
    body["options"]["seed"] = body["seed"] = number
    body["prompt"] = f"Describe port {number}."
    body["messages"] = [{"role": "user", "content": body["prompt"]}]
    if own.random() < 0.2:
        body["format"] = {"type": "array", "maxItems": 1 + own.randrange(8)}
    path = own.choice(["/api/generate", "/api/chat", "/v1/chat/completions"])
    return http(path, json.dumps(body).encode())


def malformed_request(chance):
    sound = sound_request(chance)
    return chance.choice(
        [
            chance.randbytes(200) + b"\r\n\r\n",
            sound[: chance.randrange(20, len(sound))],
            http("/api/chat", chance.randbytes(chance.randrange(1, 100_000))),
            http("/api/chat", b"[" * 100_000),
            http("/api/generate", b'{"prompt": "a", "options": {"seed": []}}'),
            http("/api/generate", b'{"prompt": "a", "format": {"type": "text"}}'),
            http("/api/generate", json.dumps({"prompt": "a " * 20_000}).encode()),
            b"POST /api/chat HTTP/1.1\r\nContent-Length: 999999999\r\n\r\n",
        ]
    )


def verdict(response):
    head, _, body = response.partition(b"\r\n\r\n")
    status = head[9:12].decode()
    if status == "200":
        is_whole = b'"done":true' in body or b'"usage"' in body or b"data: [DONE]" in body
        if not is_whole or b'{"error":' in body:
            return "FAILED: cut short"
        # These cost nothing, so they are no part of the capacity.
        return "cached or merged" if b'"source":"' in body else "answered"
    if status == "503" and b"Retry-After: " in head:
        return "busy"
    return "refused" if status.startswith("4") else f"FAILED: status '{status}'"


async def exchange(server, request, patience=None):
    try:
        reader, writer = await asyncio.open_connection(*server.address.split(":"))
        try:
            writer.write(request)
            return verdict(await asyncio.wait_for(reader.read(), patience or 300))
        finally:
            writer.transport.abort()
    except asyncio.TimeoutError:  # noqa: UP041
        return "disconnected" if patience else "FAILED: no answer"
    except OSError as error:
        return f"FAILED: {error!r}"


async def capacity_of(server, chance, seconds):
    """Requests a second, with the batch kept full."""

    async def client():
        count = 0
        while time.monotonic() < start + seconds:
            outcome = await exchange(server, sound_request(chance))
            assert outcome in ("answered", "cached or merged"), outcome
            count += outcome == "answered"
        return count

    start = time.monotonic()
    counts = await asyncio.gather(*(client() for _ in range(2 * PARALLEL)))
    return sum(counts) / (time.monotonic() - start)


async def soak(server, seconds):
    chance = random.Random(1)
    await capacity_of(server, chance, 0.5)  # Warms it up.
    capacity = await capacity_of(server, chance, min(seconds / 4, 20))
    outcomes = collections.Counter()
    memory = []
    progress = collections.deque(maxlen=3)

    async def one(kind, request, patience=None):
        outcome = await exchange(server, request, patience)
        is_wrong = outcome == ("answered" if kind == "malformed" else "refused")
        outcomes[f"{kind} {'FAILED: ' if is_wrong else ''}{outcome}"] += 1

    tasks = []
    start = due = time.monotonic()
    while (due := due + chance.expovariate(OVERLOAD * capacity)) < start + seconds:
        await asyncio.sleep(due - time.monotonic())
        patience = chance.uniform(0.001, 3) if chance.random() < 0.2 else None
        tasks.append(asyncio.create_task(one("sound", sound_request(chance), patience)))
        if chance.random() < 0.2:
            tasks.append(asyncio.create_task(one("malformed", malformed_request(chance))))
        if due > start + len(memory) * seconds / 60:
            memory.append(server.metric("process_resident_memory_bytes"))
            # A shared machine may have more to give than it had at the start.
            progress.append((time.monotonic(), outcomes["sound answered"]))
            (then, before), (now, after) = progress[0], progress[-1]
            capacity = max(capacity, (after - before) / max(now - then, 1))
    await asyncio.gather(*tasks)

    fifths = [
        statistics.median(memory[i * len(memory) // 5 : (i + 1) * len(memory) // 5])
        for i in range(5)
    ]
    left = server.metric("ganglion_queue_depth") + server.metric("ganglion_requests_running")
    sound = sum(count for key, count in outcomes.items() if key.startswith("sound"))
    offered, answered = sound / seconds, outcomes["sound answered"] / seconds
    print(
        f"{seconds:.0f} s; {offered:.1f} sound requests a second, of which {answered:.1f} computed"
    )
    for outcome, count in sorted(outcomes.items()):
        print(f"{count:8} {outcome}")
    print("resident MB in each fifth:", *(f"{each / 1e6:.1f}" for each in fifths))
    checks = {
        "a request was neither answered nor refused": not any("FAILED" in key for key in outcomes),
        "it was never overloaded": outcomes["sound busy"] > 0,
        "it answered nothing": outcomes["sound answered"] > 0,
        "memory grew": fifths[4] - fifths[2] < MOST_GROWTH,
        "work was left over": left == 0,
    }
    return [complaint for complaint, holds in checks.items() if not holds]


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("ganglion", help="the program")
    parser.add_argument("model", help="a GGUF file")
    parser.add_argument("--seconds", type=float, default=600)
    parser.add_argument("--threads", default="1")
    arguments = parser.parse_args()
    flags = ["--model", arguments.model, "--threads", arguments.threads]
    with (
        tempfile.TemporaryDirectory() as home,
        Ganglion(arguments.ganglion, home, *flags, config=CONFIG) as server,
    ):
        complaints = asyncio.run(soak(server, arguments.seconds))
    if server.process.returncode != 0:
        complaints.append(f"the server ended with {server.process.returncode}")
    sys.exit("; ".join(complaints) or None)


if __name__ == "__main__":
    main()
