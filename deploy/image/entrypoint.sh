#!/bin/sh
# Runs a command with the kernels that were compiled when the image was built.
set -eu

if [ -n "${KERNEL_CPU:-}" ]; then
  export NUMBA_CPU_NAME="$KERNEL_CPU" NUMBA_CPU_FEATURES=""
fi

# numba will not read a cache that it cannot write, so it gets a copy, whole or not at all.
# With nowhere to put one, the command compiles in memory.
if [ ! -e "$NUMBA_CACHE_DIR" ] && copy=$(mktemp -d "$NUMBA_CACHE_DIR.XXXXXX" 2>/dev/null); then
  { cp -R "$KERNEL_SEED/." "$copy" && mv -T "$copy" "$NUMBA_CACHE_DIR"; } 2>/dev/null ||
    rm -rf "$copy"
fi

exec "$@"
