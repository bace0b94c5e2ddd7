#!/usr/bin/env bats
# shellcheck disable=SC2016 # the scripts expand their own variables
# What the watcher tells, on real Slurm. The errors that need a GPU come from tests/standin/logger.c
# in the driver's own words; tests/gpu/watch.bats has the real ones.

load ../lib/common
load ../lib/programs
load ../lib/python
load ../lib/standin

FAULT="Returning 700 (CUDA_ERROR_ILLEGAL_ADDRESS) from cuMemcpyDtoH_v2"
MEMORY="Returning 2 (CUDA_ERROR_OUT_OF_MEMORY) from cuMemAlloc_v2"
NOISE="Returning 201 (CUDA_ERROR_INVALID_CONTEXT) from cuCtxGetDevice_v2"
ORDINAL="Invalid device number 3 provided, must be in the range of 0 to 0"

setup_file() { cluster_start; }
teardown_file() { cluster_stop; }

setup() {
    cluster_reset
    cd "$BATS_TEST_TMPDIR" || return
    cp "$(standin_program logger)" logger
}

teardown() { scancel --me; }

step() { timeout 60 srun -p h100 "$@"; }
four() { step --gpus=4 -n4 "$@"; }
ranks() { timeout 60 mpirun --oversubscribe -n 4 gpu-check run --node "$CLUSTER/n2.json" "$@"; }
findings_are() { [[ $(grep -oP '^gpu-check: (warning|error).* \[\K[a-z-]+(?=]$)' <<<"$output" | xargs) == "$*" ]] || fail "expected: $*"; }
lines_in() { [[ -e $2 && $(wc -l <"$2") -ge $1 ]]; }

# job [OPTION...] <SCRIPT: a batch job on n2, as `batch` runs it.
job() { batch -p h100 "$@" 2>/dev/null < <(echo "#!/bin/bash" && cat); }

# Sets OLD to the script line that puts the real libcuda 575 before ./solver, which needs CUDA 13.
old_driver() {
    need_dep libcuda-575
    need_nvcc
    [[ $(nvcc_version) == 1[3-9].* ]] || skip "needs CUDA 13"
    ln -s "$(cuda_program solver -arch=sm_90)" solver
    OLD="export LD_LIBRARY_PATH=$(libcuda_folder 575)"
}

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

@test "a script that picks an old libcuda is told within 5 s, with the log and without" {
    old_driver
    local line
    for line in : "unset CUDA_LOG_FILE"; do
        run job --gpus=1 <<END
$line
$OLD
./solver 5 &
until grep -q driver-too-old "$CLUSTER/tmp/job-\$SLURM_JOB_ID.out"; do
    kill -0 \$! || exit 1
    sleep 0.1
done
kill \$!
END
        status_is 0
        output_has "carried on with the CPU: error 35"
        output_has "libcuda.so.575"
        findings_are driver-too-old
    done
}

@test "under strict that program is stopped and its script goes on, with the log and without" {
    old_driver
    local line
    for line in : "unset CUDA_LOG_FILE"; do
        run job --gpus=1 --gpu-check <<<"$line; $OLD; ./solver 50; echo went on from \$?"
        status_is 0
        findings_are driver-too-old
        output_has "--gpu-check=warn"
        output_has "went on from 137"
    done
}

@test "a program that ends too fast to be seen is explained from its log" {
    old_driver
    run job --gpus=1 <<<"$OLD; ./solver; ./solver"
    status_is 0
    findings_are driver-too-old
    output_has "12.9"
}

@test "an orphan's old driver is told once" {
    old_driver
    run job --gpus=1 --gpu-check <<<"$OLD"'; (setsid ./solver 50 &); sleep 20'
    findings_are driver-too-old
}

@test "a step without GPUs does not write to the log of the script around it" {
    run job --gpus=1 <<'EOF'
srun --gres=none --gpus=0 sh -c 'echo "inherited ${CUDA_LOG_FILE-none}"'
CUDA_LOG_FILE=mine srun --gres=none --gpus=0 sh -c 'echo "own $CUDA_LOG_FILE"'
EOF
    output_has "inherited none"
    output_has "own mine"
}

@test "strict stops each such process and no other, and never one of a --pty step" {
    old_driver
    echo "[ \$SLURM_PROCID = 0 ] && sleep 3 && exec echo finished; $OLD; ./solver 50" >inner.sh
    run timeout 45 srun -p h100 -n4 --gpus=1 --gpu-check sh inner.sh
    status_is 137
    output_has finished
    [[ $(grep -c "is stopped" <<<"$output") == 3 ]] || fail "expected three stops"
    echo "$OLD; ./solver 2" >inner.sh
    run script -qec "srun -p h100 --gpus=1 --gpu-check --pty sh inner.sh" /dev/null
    status_is 0
    output_has "[driver-too-old]"
}

@test "a framework is noticed after an environment is activated, also in a process that is orphaned" {
    make_venv "$PWD/torch"
    add_torch "$PWD/torch" cpu
    run job --gpus=1 <<'END'
source torch/bin/activate
(python -c 'import torch, time; time.sleep(30)' &)
until grep -q cpu-only "$CLUSTER/tmp/job-$SLURM_JOB_ID.out" || ((SECONDS > 20)); do sleep 0.1; done
END
    findings_are cpu-only-build
}

# ./box is a sandbox that borrows the host's /usr, and `start` runs a program in it.
make_box() {
    local name
    need_dep apptainer
    export PATH=$PATH:$DEPS/apptainer/bin
    start="apptainer exec --no-privs --no-home --cleanenv -B /usr"
    mkdir -p box/{usr,etc,tmp,proc,sys,dev,var/tmp,driver}
    for name in bin lib lib64; do ln -s "usr/$name" "box/$name"; done
    $start box true || skip "apptainer does not work on this machine"
}

@test "inside Apptainer: the log survives --cleanenv, and its loss under --containall is told" {
    make_box
    cp logger box
    # shellcheck disable=SC2086 # several words
    run -1 step --gpus=1 $start box /logger "say=$FAULT" exit=1
    output_has "[gpu-fault]"
    # shellcheck disable=SC2086
    run step --gpus=1 --gpu-check $start --containall box true
    output_has "the driver's error log is off"
}

@test "inside Apptainer: a driver that is too old, and a missing --nv" {
    make_box
    old_driver
    cp -L solver box
    run job --gpus=1 --gpu-check <<<"$start -B $(libcuda_folder 575):/driver --env LD_LIBRARY_PATH=/driver box /solver 50"
    status_is 137
    findings_are driver-too-old
    ldconfig -p | grep -q libcuda.so.1 || {
        run job --gpus=1 <<<"$start box /solver 3"
        findings_are container-without-gpu
    }
}

@test "outside-allocation: a script names a GPU that it was not granted" {
    standin_libcuda "$PWD/driver"
    make_venv "$PWD/env"
    add_cupy "$PWD/env" 13
    run job --gpus=2 <<'END'
export LD_LIBRARY_PATH=$PWD/driver
CUDA_VISIBLE_DEVICES=1 env/bin/python -c 'import cupy, time; time.sleep(30)' &
CUDA_VISIBLE_DEVICES=3 env/bin/python -c 'import cupy, time; time.sleep(30)' &
until grep -q outside "$CLUSTER/tmp/job-$SLURM_JOB_ID.out" || ((SECONDS > 20)); do sleep 0.1; done
END
    findings_are outside-allocation
    output_has "selects GPU 3"
}

@test "a fatal error is told once, with its rank, GPU and call, though the rank exits with 0" {
    run four -l --gpu-check ./logger "say=$NOISE" rank=2 times=3 "say=$FAULT"
    status_is 0
    findings=$(grep -F '[gpu-fault]' <<<"$output")
    [[ $findings == "2: gpu-check: warning: n2: rank 2: "* ]] || fail "expected it under rank 2"
    output_has_once "[gpu-fault]"
    output_has "700 (CUDA_ERROR_ILLEGAL_ADDRESS) from cuMemcpyDtoH_v2"
    output_has asynchronous
    output_has "GPU 2 (0000:38:00.0)"
    output_lacks summary
}

# is_held RANK: whether any process still has that rank's standard error open for writing.
is_held() { [[ -n $(find /proc/[0-9]*/fd -lname "pipe:?$(<"pipe.$1")?" -perm -200 2>/dev/null) ]]; }
is_given_back() { ! is_held "$1"; }

@test "a task that has succeeded gets its standard error back while the others run" {
    in_background four -l sh -c 'stat -Lc %i /proc/self/fd/2 >pipe.$SLURM_PROCID; echo >>up
        case $SLURM_PROCID in 2) exit 3;; 3) until [ -e go ]; do sleep 0.1; done; ./logger "say=$0";; esac' "$FAULT"
    eventually 30 lines_in 4 up
    eventually 30 is_given_back 1
    is_held 0
    is_held 2
    touch go
    finished
    status_is 3
    output_has "3: gpu-check: warning: n2: rank 3: "
}

@test "ranks of a plain mpirun share a log, and are told apart: by the script's watcher or orted's" {
    local local_ranks mpirun="mpirun --oversubscribe --bind-to none -n 4 ./logger sleep=0.5"
    for local_ranks in "unset SLURM_JOBID" :; do
        run job --gpus=4 -n4 <<<"$local_ranks; $mpirun rank=3 'thread=$FAULT' all sleep=1"
        findings_are gpu-fault
        output_has "rank 3:"
    done
    run job --gpus=4 -n4 <<<"$mpirun rank=2 'say=$MEMORY' sleep=0.3 exit=1 all sleep=20"
    findings_are gpu-out-of-memory
    output_has "rank 2:"
}

@test "noise is never told, and an error only if the task then fails" {
    run four ./logger "say=$MEMORY" "say=$NOISE"
    output_is ""
    run step --gpus=1 ./logger "say=$NOISE" exit=1
    findings_are
    run four ./logger "say=$MEMORY" "say=$NOISE" rank=1 exit=3
    status_is 3
    findings_are gpu-out-of-memory
    output_has "rank 1: the GPU ran out of memory"
    output_has_once "summary: of 4 tasks here, 1 failed"
}

@test "under the launcher, an error is told if it ends the log" {
    run ranks ./logger rank=1 "say=$MEMORY" exit=1 all sleep=20
    findings_are gpu-out-of-memory
    output_has "rank 1:"
    run ranks ./logger rank=3 "say=$FAULT" all "say=$NOISE"
    findings_are gpu-fault
    output_has "rank 3:"
}

@test "nested watchers tell a fault and its summary once" {
    run job --gpus=4 -n4 --gpu-check <<<"srun gpu-check run ./logger rank=1 'say=$FAULT' exit=1"
    findings_are gpu-fault
    output_has_once summary:
    run job --gpus=4 -n4 --gpu-check <<<"srun --export=NONE $PWD/logger rank=1 'say=$FAULT' exit=1"
    findings_are gpu-fault
    output_has_once summary:
}

@test "a user's own log is written, read from its end, and kept" {
    echo "[01:00:00.000][1][CUDA][E] Returning 719 (CUDA_ERROR_LAUNCH_FAILED) from cuMemcpy" >own.log
    CUDA_LOG_FILE=own.log run four ./logger rank=2 sleep=0.3 "say=$FAULT" all sleep=1.5
    findings_are gpu-fault
    output_has "rank 2:"
    output_lacks 719
    lines_in 2 own.log
    CUDA_LOG_FILE=stderr run step --gpus=1 printenv CUDA_LOG_FILE
    output_is stderr
}

@test "out of memory names who holds it" {
    use_nvml gpu gpu gpu gpu
    in_background step --gpus=1 sh -c 'echo $$ >pid; until [ -e go ]; do sleep 0.1; done
        exec ./logger "say=$0" sleep=0.5 exit=1' "$MEMORY"
    eventually 30 lines_in 1 pid
    nvml "gpu used=81000 pid=$(<pid):20000 pid=$$:61000" gpu gpu gpu
    touch go
    finished
    output_has "81000 of 81559 MiB in use on GPU 0"
    output_has "rank 0 (logger, pid $(<pid)): 20000 MiB"
    output_has "(pid $$, not of this step): 61000 MiB"
}

@test "an Xid joins its error, says whose fault it is, and alone stops nothing" {
    use_nvml gpu gpu gpu gpu
    in_background step --gpus=2 -n2 --gpu-check sh -c 'echo >>up; until [ -e go ]; do sleep 0.1; done
        ./logger rank=1 "say=$0"; until [ -e end ]; do sleep 0.1; done' "$FAULT"
    eventually 30 lines_in 2 up
    nvml gpu gpu gpu gpu "xid 3 48" "xid 0 79" "xid 1 31"
    sleep 0.3
    touch go
    eventually 30 grep -q "79 points" out
    touch end
    finished
    status_is 0
    findings_are gpu-fault gpu-fault
    output_has "31 points at the program"
    output_has "79 points at the hardware"
    output_has_once "--exclude=n2"
    output_lacks "48 points"
}

@test "invalid-ordinal names the binding that cures it" {
    run four --gpu-check=bind=gpu ./logger rank=3 "say=$ORDINAL"
    findings_are invalid-ordinal
    output_has "--gpu-check=bind=cpu"
    run step -n4 --gpus-per-task=1 ./logger rank=3 "say=$ORDINAL"
    output_has "--gpus-per-node=4 and --gpu-bind=none"
}

@test "gpu-unused: after the set time and once for a job, or at the end of a long step" {
    configure "unused_after = 1s"
    run job --gpus=2 <<<"srun sleep 2"
    status_is 0
    findings_are gpu-unused
    configure "short_step = 1s"
    run step --gpus=1 sleep 1.2
    findings_are gpu-unused
    configure
    run step --gpus=1 true
    output_is ""
}

@test "ranks-share-gpu, and silence when each GPU has its rank" {
    local pids
    use_nvml gpu gpu gpu gpu
    configure "nvml_library = $NVML/nvml.so" "unused_after = 3s"
    in_background step --gpus=2 -n2 ./logger note=pids sleep=4
    eventually 30 lines_in 2 pids
    mapfile -t pids <pids
    nvml "gpu pid=${pids[0]}:500 pid=${pids[1]}:500" gpu gpu gpu
    finished
    findings_are ranks-share-gpu
    output_has "bind=gpu"

    configure "nvml_library = $NVML/nvml.so" "unused_after = 1s"
    nvml "gpu pid=1:500" "gpu pid=1:500" gpu gpu
    run step --gpus=2 -n2 sleep 1.5
    output_lacks gpu-unused
}

@test "a script that goes on after one of its programs has faulted does not hang" {
    configure "hang_grace = 1s"
    run job --gpus=1 --gpu-check <<<"./logger sleep=0.3 'say=$FAULT' sleep=0.1 exit=1; ./logger sleep=2"
    status_is 0
    findings_are gpu-fault
}

@test "reports of two nodes merge, show who failed first, and hold no secret" {
    NCCL_DEBUG=INFO NCCL_API_TOKEN=hush MY_PASSWORD=hush run timeout 60 srun -p gpu -N2 --ntasks-per-node=2 \
        --gpus-per-node=2 --gpu-check=report=all/reports \
        ./logger hush rank=3 "say=$FAULT" exit=1 all sleep=1 exit=5
    [[ $(grep -c summary: <<<"$output") == 2 ]] || fail "expected a summary for each node"
    run cat all/reports/gpu-check-*-n2.json
    json_is '[.variables.NCCL_DEBUG, .machine.driver.cuda, .tasks[1].status, .tasks[1].bound]' '["INFO","13.0",1,true]'
    json_is '.programs[0].path' "$(realpath logger)"
    output_lacks hush
    run gpu-check report all/reports
    output_has "rank 3 on n2 failed first"
    run gpu-check report --json all/reports/*
    json_is '.jobs[0] | [.first_failure.rank, (.nodes | length), .errors[0].error]' '[3,2,700]'
}

@test "a report that cannot be written is said, and costs the job nothing" {
    run step --gpus=1 --gpu-check=report=logger/x true
    status_is 0
    output_has "no report: "
}
