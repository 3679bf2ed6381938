"""Check for Microsoft's C++ runtime, which onnxruntime and symusic need but do not bundle."""

import sys

from rtamt.errors import RtamtError

DLL_NAMES = ("msvcp140.dll", "msvcp140_1.dll")


def require_vc_runtime() -> None:
    """Raise `RtamtError` if a DLL is missing. The import's own error would not name it."""
    if sys.platform == "win32":
        import ctypes

        for dll_name in DLL_NAMES:
            try:
                ctypes.CDLL(dll_name)
            except OSError as error:
                raise RtamtError(
                    f"Cannot load {dll_name}. Install the latest Microsoft Visual C++ "
                    "Redistributable from microsoft.com, and try again."
                ) from error
