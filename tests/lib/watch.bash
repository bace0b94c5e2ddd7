# shellcheck shell=bash disable=SC2034,SC2154
# For tests of the watcher on a site. Load it after common, site and standin.

FAULT="Returning 700 (CUDA_ERROR_ILLEGAL_ADDRESS) from cuMemcpyDtoH_v2"
MEMORY="Returning 2 (CUDA_ERROR_OUT_OF_MEMORY) from cuMemAlloc_v2"
NOISE="Returning 201 (CUDA_ERROR_INVALID_CONTEXT) from cuCtxGetDevice_v2"
export FAULT MEMORY NOISE

# For setup: a fresh working folder with ./logger, which writes to the driver's log.
watch_reset() {
    site_reset
    cd "$BATS_TEST_TMPDIR" || return
    cp "$(standin_program logger)" logger
    export PYTHONDONTWRITEBYTECODE=1
}

# findings_are [CODE...]: those of the last `run`, in order.
findings_are() {
    [[ $(grep -oP 'gpu-check: (warning|error).* \[\K[a-z-]+(?=]$)' <<<"$output" | xargs) == "$*" ]] ||
        fail "expected the findings: $*"
}

# only_verdict_is_said: by the last `run`, which asked for the check. A summary may follow, since
# that depends on how long the program took.
only_verdict_is_said() {
    [[ $(grep -F gpu-check: <<<"$output" | grep -cvE ': (the run|step [^ ]+) held ') == 1 ]] ||
        fail "expected one line beside the summary"
}

lines_in() { [[ -e $2 && $(wc -l <"$2") -ge $1 ]]; }

# in_background COMMAND...: its output goes to ./out; `finished` waits for it as `run` would.
in_background() {
    "$@" >out 2>&1 3>&- &
    BACKGROUND=$!
}

finished() {
    status=0
    wait "$BACKGROUND" || status=$?
    output=$(<out)
}

# hold COMMAND...: starts a step whose tasks run ./wait, and returns when one is up.
hold() {
    eventually 20 has_no_helper
    printf '%s\n' '#!/bin/sh' ': >up' 'until [ -e go ]; do sleep 0.5; done' >./wait
    chmod +x wait
    in_background "$@"
    eventually 60 test -e up
}

release() {
    touch go
    finished
}
