# A tag such as v0.1.0 makes a draft release, with an archive for each platform and the SDK's tarball.
name: Release

on:
  push:
    tags: ["v[0-9]+.[0-9]+.[0-9]+*"]

permissions:
  contents: read

jobs:
  archive:
    strategy:
      matrix:
        # A binary needs the glibc that it was built with, or a later one. AlmaLinux 8 has 2.28, as Debian 10 does.
        include:
          - { os: ubuntu-24.04, container: "almalinux:8" }
          - { os: ubuntu-24.04-arm, container: "almalinux:8" }
          - { os: macos-15 }
          - { os: macos-15-intel }
    runs-on: ${{ matrix.os }}
    container: ${{ matrix.container }}
    timeout-minutes: 60
    steps:
      - name: Install the build tools
        if: matrix.container
        shell: bash
        run: |
          dnf install -y gcc git-core gzip tar
          curl --proto '=https' --tlsv1.2 -sSf https://sh.rustup.rs | sh -s -- -y --default-toolchain none
          echo "$HOME/.cargo/bin" >> "$GITHUB_PATH"
      - uses: actions/checkout@v4
        with:
          persist-credentials: false
      - run: rustup toolchain install 1.95 --profile minimal && rustup default 1.95
      - run: cargo xtask dist
      - name: Check that the archive runs, and has the tag's version
        run: |
          tar -xzf target/dist/*.tar.gz -C "$RUNNER_TEMP"
          test "$("$RUNNER_TEMP"/latigo-*/latigo --version)" = "latigo ${GITHUB_REF_NAME#v}"
      - uses: actions/upload-artifact@v4
        with:
          name: ${{ matrix.os }}
          path: target/dist/*
          if-no-files-found: error

  sdk:
    runs-on: ubuntu-24.04
    timeout-minutes: 10
    steps:
      - uses: actions/checkout@v4
        with:
          persist-credentials: false
      - uses: actions/setup-node@v4
        with:
          node-version: 20
      - name: Pack the SDK, which must have the tag's version
        working-directory: crates/client/typescript
        run: |
          npm ci --no-audit --no-fund
          npm pack
          tarball="latigo-sdk-${GITHUB_REF_NAME#v}.tgz"
          sha256sum "$tarball" > "$tarball.sha256"
      - uses: actions/upload-artifact@v4
        with:
          name: sdk
          path: crates/client/typescript/latigo-sdk-*
          if-no-files-found: error

  release:
    needs: [archive, sdk]
    runs-on: ubuntu-24.04
    timeout-minutes: 10
    permissions:
      contents: write
    steps:
      - uses: actions/download-artifact@v4
        with:
          path: files
          merge-multiple: true
      - env:
          GH_TOKEN: ${{ github.token }}
          GH_REPO: ${{ github.repository }}
        run: >-
          gh release create "$GITHUB_REF_NAME" files/* --draft --verify-tag
          --title "Latigo ${GITHUB_REF_NAME#v}" --notes "CHANGELOG.md, in each archive, says what has changed."
