"""RealtimeKit on a private system bus, with a stand-in for polkit that permits everything."""

import os
import subprocess
import threading
from contextlib import ExitStack, contextmanager, suppress

from jeepney import MessageType, new_method_return
from jeepney.bus_messages import message_bus
from jeepney.io.blocking import open_dbus_connection

from tests.support.waiting import wait_until

_DAEMON_COMMAND = "/usr/libexec/rtkit-daemon --no-canary --no-chroot --no-drop-privileges".split()
# Without a service directory, the bus starts no other service.
_BUS_CONFIGURATION = """<busconfig><listen>{address}</listen><policy context="default">
<allow own="*"/><allow send_destination="*"/><allow receive_sender="*"/></policy></busconfig>"""


@contextmanager
def run_private_bus(directory):
    """Yield the address of a new, empty bus."""
    address, path = f"unix:path={directory}/bus", directory / "bus.conf"
    path.write_text(_BUS_CONFIGURATION.format(address=address))
    command = ["dbus-daemon", "--nofork", "--nosyslog", "--print-address", f"--config-file={path}"]
    with _run_process(command, stdout=subprocess.PIPE) as bus:
        bus.stdout.readline()
        yield address


@contextmanager
def run_rtkit(address):
    with ExitStack() as stack:
        polkit = stack.enter_context(open_dbus_connection(address))
        polkit.send_and_get_reply(message_bus.RequestName("org.freedesktop.PolicyKit1"))
        environment = os.environ | {"DBUS_SYSTEM_BUS_ADDRESS": address}
        stack.enter_context(_run_process(_DAEMON_COMMAND, env=environment))
        query = message_bus.NameHasOwner("org.freedesktop.RealtimeKit1")
        wait_until(lambda: polkit.send_and_get_reply(query).body[0], description="RealtimeKit")
        stop_event = threading.Event()
        thread = threading.Thread(target=_authorize_requests, args=(polkit, stop_event))
        thread.start()
        stack.callback(thread.join)
        stack.callback(stop_event.set)
        yield


@contextmanager
def _run_process(command, **options):
    with subprocess.Popen(command, **options) as process:
        try:
            yield process
        finally:
            process.terminate()


def _authorize_requests(connection, stop_event):
    while not stop_event.is_set():
        with suppress(TimeoutError):
            message = connection.receive(timeout=0.05)
            if message.header.message_type is MessageType.method_call:
                connection.send(new_method_return(message, "(bba{ss})", ((True, False, {}),)))
