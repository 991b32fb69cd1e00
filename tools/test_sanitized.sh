#!/usr/bin/env bash
# Builds a copy of commsim with the address and undefined-behaviour sanitizers, and runs the machine's tests on it.
# Arguments go to pytest, in place of that choice of tests.
set -euo pipefail
cd "$(dirname "$0")/.."
copy=$PWD/build/sanitized
reports=$copy-reports
[ $# -gt 0 ] || set -- -n auto tests/machine/test_{any_operand,cache,taint}.py tests/memory/test_{landing,space}.py \
    tests/check/online/test_{bounds,hazards}.py tests/isa/test_{atomics,dma}.py tests/isa/vector/test_conversions.py \
    tests/frontends/cpp/test_execution.py tests/frontends/simt/test_block.py

# Stacks are not watched: greenlets copy theirs aside, guard bytes and all. Checks are calls, which compile sooner.
# nanobind copies zero bytes from a null pointer.
rm -rf "$copy" "$reports"
flags="-O0 -fsanitize=address,undefined -fno-sanitize=vptr,nonnull-attribute -fno-sanitize-recover=all --param=asan-stack=0"
COMMSIM_BUILD_FLAGS="$flags --param=asan-instrumentation-with-call-threshold=0" \
    .venv/bin/python setup.py --quiet build --build-lib "$copy"

# Python is not built with the sanitizer, which must be loaded first, and must find the C++ library to follow a `throw`.
# Its reports go to files, since a rank that dies in a trial does not fail a test.
mkdir "$reports"
status=0
LD_PRELOAD="$(g++ -print-file-name=libasan.so) $(g++ -print-file-name=libstdc++.so)" \
    ASAN_OPTIONS="detect_leaks=0:handle_segv=0:handle_sigfpe=0:allocator_may_return_null=1:malloc_context_size=0:quarantine_size_mb=16:log_path=$reports/address" \
    UBSAN_OPTIONS="print_stacktrace=1" \
    PYTHONPATH=$copy PYTHONSAFEPATH=1 .venv/bin/python -m pytest "$@" || status=$?
for report in "$reports"/*; do
    [ -e "$report" ] && cat "$report" && status=1
done
exit $status
