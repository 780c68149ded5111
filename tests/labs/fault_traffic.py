"""The servers and clients of the fault labs, on the kernel's own TCP and UDP. Each ends by itself.

fault_traffic.py ROLE ADDRESS PORT [NUMBER...]
"""

import contextlib
import random
import signal
import socket
import struct
import sys
import threading
import time

LIFE = 120


def in_background(function, *arguments):
    def quietly():
        with contextlib.suppress(OSError):
            function(*arguments)

    threading.Thread(target=quietly, daemon=True).start()


def paced(per_second):
    start = time.monotonic()
    for count in range(int(LIFE * per_second)):
        time.sleep(max(0, start + count / per_second - time.monotonic()))
        yield count


def receive(connection, size):
    data = b""
    while len(data) < size:
        if not (more := connection.recv(size - len(data))):
            raise ConnectionError
        data += more
    return data


def family(host):
    return socket.AF_INET6 if ":" in host else socket.AF_INET


def web_server(host, port):
    def answer(connection):
        with connection:
            connection.settimeout(20)
            up, down = struct.unpack("!II", receive(connection, 8))
            receive(connection, up)
            connection.sendall(bytes(down))

    listener = socket.create_server((host, port), family=family(host), backlog=512)
    while True:
        in_background(answer, listener.accept()[0])


def web_client(host, port, per_second, up, down, patience):
    def call(up, down):
        with socket.create_connection((host, port), timeout=patience) as connection:
            connection.sendall(struct.pack("!II", up, down) + bytes(up))
            receive(connection, down)

    sizes = random.Random(up + down)
    for _ in paced(per_second):
        in_background(call, *(int(size * sizes.uniform(0.5, 1)) for size in (up, down)))


def dns_server(host, port, delay):
    """SIGUSR1 makes it take `delay` seconds over each answer."""
    is_slow = threading.Event()
    signal.signal(signal.SIGUSR1, lambda *_: is_slow.set())
    server = socket.socket(family(host), socket.SOCK_DGRAM)
    server.bind((host, port))

    def answer(query, client):
        time.sleep(delay if is_slow.is_set() else 0)
        server.sendto(query[:2] + b"\x81\x83" + query[4:], client)

    while True:
        in_background(answer, *server.recvfrom(512))


def dns_client(host, port, per_second):
    def ask(number):
        with socket.socket(family(host), socket.SOCK_DGRAM) as client:
            client.settimeout(3)
            client.connect((host, port))
            client.send(struct.pack("!6H", number, 0x100, 1, 0, 0, 0) + b"\4test\0\0\1\0\1")
            client.recv(512)

    for number in paced(per_second):
        in_background(ask, number)


def stream(host, port, listens, sends, buffer):
    """One end of a transfer of 800 kB/s."""
    end = socket.socket(family(host))
    end.setsockopt(socket.SOL_SOCKET, socket.SO_RCVBUF, int(buffer))
    if listens:
        end.bind((host, port))
        end.listen()
        end = end.accept()[0]
    else:
        end.connect((host, port))
    if sends:
        for _ in paced(20):
            end.sendall(bytes(40_000))
    while end.recv(1 << 20):
        pass


def load(host, port, bits_per_second):
    sender = socket.socket(family(host), socket.SOCK_DGRAM)
    for _ in paced(bits_per_second / 8 / 1250 / 2):
        for _ in range(2):
            sender.sendto(bytes(1200), (host, port))


if __name__ == "__main__":
    signal.alarm(LIFE)
    role, host, port, *numbers = sys.argv[1:]
    globals()[role](host, int(port), *map(float, numbers))
