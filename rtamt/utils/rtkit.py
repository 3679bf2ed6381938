"""Ask RealtimeKit, a service on Linux's system bus, for real-time scheduling."""

import sys

if sys.platform == "linux":
    import resource

    from jeepney import DBusAddress, DBusErrorResponse, Properties, new_method_call
    from jeepney.io.blocking import open_dbus_connection
    from jeepney.wrappers import unwrap_msg

    _NAME = "org.freedesktop.RealtimeKit1"
    _ADDRESS = DBusAddress("/org/freedesktop/RealtimeKit1", _NAME, _NAME)
    _TIMEOUT_S = 1.0

    def request_real_time(priorities: dict[int, int]) -> None:
        """Give each of this process's threads, by native id, its priority. Raise `OSError` if not.

        This lowers the hard `RLIMIT_RTTIME` for good, as the service demands. The kernel kills a
        process whose real-time thread computes for that long without blocking. So the soft limit,
        which sends SIGXCPU, must already be at most half of it.
        """
        try:
            with open_dbus_connection("SYSTEM") as bus:
                query = Properties(_ADDRESS).get("RTTimeUSecMax")
                ((_, limit_us),) = unwrap_msg(bus.send_and_get_reply(query, timeout=_TIMEOUT_S))
                soft_limit_us, _ = resource.getrlimit(resource.RLIMIT_RTTIME)
                if not 0 < 2 * soft_limit_us <= limit_us:
                    raise OSError(f"RealtimeKit's RTTimeUSecMax of {limit_us} is too low")
                resource.setrlimit(resource.RLIMIT_RTTIME, (soft_limit_us, limit_us))
                for arguments in priorities.items():
                    call = new_method_call(_ADDRESS, "MakeThreadRealtime", "tu", arguments)
                    unwrap_msg(bus.send_and_get_reply(call, timeout=_TIMEOUT_S))
        except (DBusErrorResponse, RuntimeError, ValueError) as error:
            raise OSError(f"RealtimeKit: {error}") from error
