#!/bin/sh
# Stands in for rustc on the workspace's own crates, so that the dependencies of a debug build serve as they are.
exec "$@" -Copt-level=1 -Cdebug-assertions=on -Cpasses=sancov-module -Cllvm-args=-sanitizer-coverage-level=3 \
  -Cllvm-args=-sanitizer-coverage-inline-8bit-counters -Cllvm-args=-sanitizer-coverage-pc-table \
  -Cllvm-args=-sanitizer-coverage-trace-compares
