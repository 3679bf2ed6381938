"""Raise the priority of threads in the system's usual way. A refusal is only logged."""

import ctypes
import logging
import os
import signal
import sys
import threading
from collections.abc import Iterator, Mapping
from contextlib import ExitStack, contextmanager, suppress

if sys.platform == "linux":
    import resource

_logger = logging.getLogger(__name__)

# Linux's priorities. Both are below those of JACK's and PipeWire's clients, and so of a DAW.
DEFAULT_PRIORITY, LOW_PRIORITY = 2, 1

if sys.platform == "win32":

    @contextmanager
    def raise_own_priority() -> Iterator[None]:
        """Register the calling thread with the Multimedia Class Scheduler Service."""
        avrt, task_index = ctypes.WinDLL("avrt"), ctypes.c_ulong(0)
        avrt.AvSetMmThreadCharacteristicsW.restype = ctypes.c_void_p
        handle = avrt.AvSetMmThreadCharacteristicsW("Audio", ctypes.byref(task_index))
        if not handle:
            _logger.info("No real-time priority: MMCSS refused")
        try:
            yield
        finally:
            if handle:
                avrt.AvRevertMmThreadCharacteristics(ctypes.c_void_p(handle))

elif sys.platform == "darwin":
    _QOS_CLASS_USER_INTERACTIVE = 0x21

    @contextmanager
    def raise_own_priority() -> Iterator[None]:
        """Give the calling thread the highest quality-of-service class."""
        libc = ctypes.CDLL(None)
        previous_class = libc.qos_class_self()
        if error_number := libc.pthread_set_qos_class_self_np(_QOS_CLASS_USER_INTERACTIVE, 0):
            _logger.info("No real-time priority: %s", os.strerror(error_number))
        try:
            yield
        finally:
            libc.pthread_set_qos_class_self_np(previous_class, 0)

else:

    @contextmanager
    def raise_own_priority() -> Iterator[None]:
        """Do nothing: here, `RealTimePriority` sets the priority of other threads too."""
        yield


class RealTimePriority:
    """Holds real-time priority for the main thread and, on Linux, for other threads.

    On Linux it is released when a thread computes for 80 ms without blocking, which would starve
    other programs and, under RealtimeKit, soon get the process killed. `was_revoked` is then true.
    """

    def __init__(self) -> None:
        self.was_revoked = False
        self._cleanup = ExitStack()

    def acquire(self, other_priorities: Mapping[int, int]) -> None:
        """`other_priorities` is by native thread id. Include each thread that shares the GIL often:
        a busy core would otherwise preempt it while the main thread waits for the GIL.
        """
        self.release()
        self._cleanup.enter_context(raise_own_priority())
        # Only the main thread can handle SIGXCPU.
        if sys.platform == "linux" and threading.current_thread() is threading.main_thread():
            try:
                self._set_policy({threading.get_native_id(): DEFAULT_PRIORITY, **other_priorities})
            except (OSError, ValueError) as error:  # the latter for a lower hard limit
                _logger.info("No real-time priority: %s", error)
                self.release()

    def release(self) -> None:
        self.was_revoked = False
        self._cleanup.close()

    if sys.platform == "linux":

        def _set_policy(self, priorities: dict[int, int]) -> None:
            # A policy that the user or an audio server has set stays.
            priorities = {
                thread_id: priority
                for thread_id, priority in priorities.items()
                if os.sched_getscheduler(thread_id) & ~os.SCHED_RESET_ON_FORK == os.SCHED_OTHER
            }
            if not priorities:
                return
            # The handler stays installed, since the signal may still be pending after `release`.
            signal.signal(signal.SIGXCPU, self._handle_time_limit)
            limit = resource.RLIMIT_RTTIME
            resource.setrlimit(limit, (_MAX_BUSY_US, resource.getrlimit(limit)[1]))
            self._cleanup.callback(_raise_soft_limit)
            for thread_id in priorities:
                self._cleanup.callback(_restore_policy, thread_id)
            try:
                for thread_id, priority in priorities.items():
                    policy = os.SCHED_RR | os.SCHED_RESET_ON_FORK
                    os.sched_setscheduler(thread_id, policy, os.sched_param(priority))
            except PermissionError:
                from rtamt.utils.rtkit import request_real_time

                request_real_time(priorities)

        def _handle_time_limit(self, *_: object) -> None:
            self.release()
            self.was_revoked = True


if sys.platform == "linux":
    _MAX_BUSY_US = 80_000

    def _restore_policy(thread_id: int) -> None:
        with suppress(ProcessLookupError):  # the thread has ended
            # An unprivileged process may not clear the flag.
            policy = os.SCHED_OTHER | os.SCHED_RESET_ON_FORK
            os.sched_setscheduler(thread_id, policy, os.sched_param(0))

    def _raise_soft_limit() -> None:
        _, hard_limit_us = resource.getrlimit(resource.RLIMIT_RTTIME)
        resource.setrlimit(resource.RLIMIT_RTTIME, (hard_limit_us, hard_limit_us))
