# PyInstaller's specification. build.py passes it the licence directory and the icon.

import sys

from PyInstaller.utils.hooks import collect_data_files, collect_submodules, copy_metadata

from scripts.installer import exclusions, linux, macos
from scripts.installer.product import DISTRIBUTION, SOURCE_DIRECTORY, VERSION

license_directory, icon_path = sys.argv[1:]

analysis = Analysis(
    [SOURCE_DIRECTORY / "entry_point.py"],
    datas=[
        *collect_data_files("rtamt"),
        *collect_data_files("rtamt_gui"),
        *collect_data_files("symusic", subdir="bin"),  # unused, but its import requires them
        *copy_metadata(DISTRIBUTION),
        (license_directory, "licenses"),
    ],
    hiddenimports=[*collect_submodules("rtamt"), "supriya_midi"],  # imported by name
    hooksconfig={"matplotlib": {"backends": ["Agg", "SVG", "PDF", "PS"]}},
    excludes=exclusions.MODULES,
    module_collection_mode={"rtamt": "pyz+py"},  # a sweep's cache key hashes the source
)
if sys.platform == "linux":
    analysis.binaries = list(map(linux.prefer_python_library, analysis.binaries))
    analysis.exclude_system_libraries()  # the package depends on them instead

archive = PYZ(analysis.pure)
scripts = [entry for entry in analysis.scripts if entry[0] not in exclusions.RUNTIME_HOOKS]


def create_executable(name, has_console):
    return EXE(
        archive,
        scripts,
        exclude_binaries=True,
        name=name,
        console=has_console,
        icon=icon_path or None,
        entitlements_file=str(macos.ENTITLEMENTS_PATH),
    )


# Only Windows needs separate executables for the terminal and the desktop.
executables = [create_executable("rtamt", has_console=sys.platform != "darwin")]
if sys.platform == "win32":
    executables.append(create_executable("rtamt-app", has_console=False))

collection = COLLECT(
    *executables,
    exclusions.filter_files(analysis.binaries + analysis.datas),
    name="rtamt",
)
if sys.platform == "darwin":
    BUNDLE(
        collection,
        name=macos.BUNDLE_NAME,
        icon=icon_path,
        version=VERSION,
        bundle_identifier=macos.BUNDLE_IDENTIFIER,
        info_plist=macos.INFO_PLIST,
    )
