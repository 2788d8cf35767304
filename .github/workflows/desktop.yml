# NOT YET RUN: this file has been checked only with actionlint. See docs/reference/platforms.md.
name: Desktop

on:
  push:
    branches: [main]
  pull_request:
  workflow_dispatch:

permissions:
  contents: read

jobs:
  test-and-package:
    strategy:
      fail-fast: false
      matrix:
        os: [ubuntu-22.04, windows-latest, macos-latest]
    runs-on: ${{ matrix.os }}
    timeout-minutes: 90
    env:
      CARGO_INCREMENTAL: 0
    steps:
      - uses: actions/checkout@v4
      - uses: actions/setup-dotnet@v4
        with:
          dotnet-version: 8.0.x
      - name: Install Mono
        if: runner.os == 'Linux'
        run: sudo apt-get update && sudo apt-get install --yes mono-complete
      - run: rustup update stable
      - run: cargo test --workspace --locked
      - run: cargo xtask interop bindings
      - run: cargo xtask package
      - uses: actions/upload-artifact@v4
        with:
          name: c-${{ runner.os }}
          path: target/dist/pulse-c-*.tar.gz
      - uses: actions/upload-artifact@v4
        with:
          name: unity-${{ runner.os }}
          path: target/dist/package

  unity-package:
    name: One Unity package with all three plugins
    needs: test-and-package
    runs-on: ubuntu-latest
    steps:
      - uses: actions/download-artifact@v4
        with:
          pattern: unity-*
          path: parts
      - run: |
          mkdir package
          for part in parts/*; do cp -r "$part"/. package; done
          tar -czf com.pulse.multiplayer.tgz package
      - uses: actions/upload-artifact@v4
        with:
          name: com.pulse.multiplayer
          path: com.pulse.multiplayer.tgz
