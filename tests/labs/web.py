"""A web server, and visitors who each come from an address of their own.

web.py serve
web.py visit HOST VISITS_A_SECOND   until SIGTERM; prints how many visits began and were served
"""

import asyncio
import ipaddress
import json
import signal
import sys

VISITORS = {4: ipaddress.ip_network("100.64.0.0/14"), 6: ipaddress.ip_network("fd00:64::/64")}
PAGE = b"HTTP/1.0 200 OK\r\n\r\n" + b"news " * 200


async def answer(reader, writer):
    await reader.readuntil(b"\r\n\r\n")
    writer.write(PAGE)
    writer.close()


async def serve():
    server = await asyncio.start_server(answer, port=80, backlog=4096)
    await server.serve_forever()


async def visit(host, number):
    address = str(VISITORS[ipaddress.ip_address(host).version][number + 1])
    try:
        async with asyncio.timeout(4):
            reader, writer = await asyncio.open_connection(host, 80, local_addr=(address, 0))
            writer.write(b"GET /news HTTP/1.0\r\n\r\n")
            page = await reader.read()
            writer.close()
    except OSError:
        return False
    return page == PAGE


async def keep_visiting(host, rate):
    loop, stop, visits = asyncio.get_running_loop(), asyncio.Event(), []
    loop.add_signal_handler(signal.SIGTERM, stop.set)
    print("visiting", file=sys.stderr)
    start = loop.time()
    while not stop.is_set() and loop.time() - start < 120:
        while len(visits) < (loop.time() - start) * rate:
            visits.append(asyncio.create_task(visit(host, len(visits))))
        await asyncio.sleep(0.005)
    print(json.dumps({"began": len(visits), "served": sum(await asyncio.gather(*visits))}))


if __name__ == "__main__":
    asyncio.run(serve() if sys.argv[1] == "serve" else keep_visiting(sys.argv[2], int(sys.argv[3])))
