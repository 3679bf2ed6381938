"""The macOS bundle's properties, and its disk image."""

import platform
import subprocess
from pathlib import Path

from scripts.installer.product import SOURCE_DIRECTORY, VERSION

BUNDLE_NAME = "rtamt.app"
BUNDLE_IDENTIFIER = "rtamt.piano"
ENTITLEMENTS_PATH = SOURCE_DIRECTORY / "entitlements.plist"
INFO_PLIST = {
    "NSMicrophoneUsageDescription": (
        "rtamt listens to your piano to transcribe it. The audio never leaves this Mac."
    ),
    "LSApplicationCategoryType": "public.app-category.music",
    "LSMinimumSystemVersion": "14.0",  # that of onnxruntime's wheel
}


def create_package(build_directory: Path, output_directory: Path) -> Path:
    """Write a disk image with the bundle and a link to /Applications. Return its path."""
    volume_directory = build_directory / "volume"
    volume_directory.mkdir()
    (build_directory / BUNDLE_NAME).move_into(volume_directory)
    (volume_directory / "Applications").symlink_to("/Applications")
    output_path = output_directory / f"rtamt-{VERSION}-macos-{platform.machine()}.dmg"
    options = ["-volname", "rtamt", "-fs", "HFS+", "-format", "ULMO", "-ov"]  # ULMO is LZMA
    subprocess.run(
        ["hdiutil", "create", *options, "-srcfolder", volume_directory, output_path], check=True
    )
    return output_path
