"""The sending process. It checks the addresses, and then sends each message that the run writes to it.

It is a process so that the run never loads the library, can exit before a slow server has answered, and can
be reported as dead. Each address has a thread, so that one which hangs delays no other.
"""

import os
import signal
import sys
import threading
from collections.abc import Iterator
from contextlib import suppress
from queue import SimpleQueue
from typing import TYPE_CHECKING

import msgspec

from lanes.model.errors import LanesError
from lanes.process.shutdown import SHUTDOWN_SIGNALS
from lanes.run.notify.wire import LINGER, Addresses, Checked, IfKilled, Message

if TYPE_CHECKING:
    from lanes.run.notify.services import Service

_INSTALL = "In the checkout of lanes, run: pip install '.[notify]'"


def main() -> None:
    for number in SHUTDOWN_SIGNALS:  # It must outlive a shutdown, to send the run's last message.
        signal.signal(number, signal.SIG_IGN)
    addresses = msgspec.json.decode(sys.stdin.buffer.readline(), type=Addresses).addresses
    try:
        services = _open(addresses)
    except LanesError as error:
        _answer(Checked(refusal=str(error)))
        return
    _answer(Checked(services=tuple(service.name for service in services)))
    queues = [SimpleQueue[Message | None]() for _ in services]
    threads = [
        threading.Thread(target=_deliver, args=(service, number, queue))
        for number, (service, queue) in enumerate(zip(services, queues, strict=True), 1)
    ]
    for thread in threads:
        thread.start()
    try:
        for message in _messages():
            for queue in queues:
                queue.put(message)
    finally:
        signal.signal(signal.SIGALRM, signal.SIG_DFL)
        signal.alarm(LINGER)
        for queue in queues:
            queue.put(None)
    for thread in threads:
        thread.join()


def _open(addresses: tuple[str, ...]) -> "list[Service]":
    try:
        import apprise
    except ImportError:
        raise LanesError(f"`notify` needs Apprise, which is not installed. {_INSTALL}") from None
    if not hasattr(apprise, "AppriseResult"):
        raise LanesError(f"`notify` needs a newer Apprise than {apprise.__version__}. {_INSTALL}")
    from lanes.run.notify.services import open_service

    return [open_service(address, number) for number, address in enumerate(addresses, 1)]


def _messages() -> Iterator[Message]:
    if_killed = None
    for line in sys.stdin.buffer:
        order = msgspec.json.decode(line, type=Message | IfKilled)
        if isinstance(order, IfKilled):
            if_killed = order.message
            continue
        yield order
        if order.event == "run_finished":
            return
    if if_killed:
        yield if_killed


def _deliver(service: "Service", number: int, queue: SimpleQueue[Message | None]) -> None:
    has_warned = False
    while message := queue.get():
        try:
            fault = service.send(message)
        except Exception as error:  # Its text may hold the address.
            fault = f"sending raised {type(error).__name__}"
        if fault and not has_warned:
            has_warned = True
            _answer(f"Could not notify address {number} ({service.name}): {fault}.")


def _answer(answer: Checked | str) -> None:
    with suppress(BrokenPipeError):  # The run has exited.
        os.write(1, msgspec.json.encode(answer) + b"\n")


if __name__ == "__main__":
    main()
    os._exit(0)  # The run waits for this exit, and unloading the library takes a while.
