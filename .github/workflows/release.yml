name: Release

# A version tag also creates a draft release. Before publishing it, see docs/install.md#licences.
on:
  push:
    tags: ["v*"]
  workflow_dispatch:

permissions:
  contents: read

defaults:
  run:
    shell: bash

jobs:
  linux:
    runs-on: ubuntu-latest
    container: debian:12 # the package requires the library versions of the system that builds it
    timeout-minutes: 40
    steps:
      - uses: actions/checkout@v7
      - run: scripts/build-installer
      - name: Install and check
        run: |
          apt-get install -y --no-install-recommends ./dist/*.deb
          .venv/bin/python scripts/installer/check.py rtamt
      - uses: actions/upload-artifact@v7
        with:
          name: linux
          path: dist/*.deb
          if-no-files-found: error

  windows:
    runs-on: windows-latest
    timeout-minutes: 40
    steps:
      - uses: actions/checkout@v7
      - uses: astral-sh/setup-uv@v10.1.0
      - run: choco install nsis --yes --no-progress
      - run: scripts/build-installer
      - name: Install and check
        shell: pwsh
        run: |
          Start-Process (Get-Item dist/*.exe).FullName -ArgumentList /S -Wait
          uv run --no-project scripts/installer/check.py "$env:LOCALAPPDATA/Programs/rtamt/rtamt.exe"
      - uses: actions/upload-artifact@v7
        with:
          name: windows
          path: dist/*.exe
          if-no-files-found: error

  macos:
    runs-on: macos-latest
    timeout-minutes: 40
    steps:
      - uses: actions/checkout@v7
      - run: scripts/build-installer
      - name: Mount and check
        run: |
          hdiutil attach dist/*.dmg -mountpoint "$RUNNER_TEMP/volume"
          bundle=$RUNNER_TEMP/volume/rtamt.app
          codesign --verify --deep --strict "$bundle"
          codesign --display --entitlements - "$bundle" | grep device.audio-input
          plutil -extract NSMicrophoneUsageDescription raw "$bundle/Contents/Info.plist"
          .venv/bin/python scripts/installer/check.py "$bundle/Contents/MacOS/rtamt"
      - uses: actions/upload-artifact@v7
        with:
          name: macos
          path: dist/*.dmg
          if-no-files-found: error

  draft:
    if: github.ref_type == 'tag'
    needs: [linux, windows, macos]
    runs-on: ubuntu-latest
    timeout-minutes: 10
    permissions:
      contents: write
    steps:
      - uses: actions/download-artifact@v8
        with:
          path: dist
          merge-multiple: true
      - run: gh release create "$GITHUB_REF_NAME" --draft --verify-tag --title "$GITHUB_REF_NAME" dist/*
        env:
          GH_REPO: ${{ github.repository }}
          GH_TOKEN: ${{ github.token }}
