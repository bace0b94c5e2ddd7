#!/usr/bin/env bats
# The watcher against a real driver: its log, its Xids, its core dumps, and the tools beside it.

load ../lib/common
load ../lib/gpu
load ../lib/programs
load ../lib/watch

setup_file() {
    gpu_cluster_start
    have_gpu && [[ -x $(nvcc_path) ]] || return 0
    FAULTY=$(CUDA_SOURCE=$TESTS/data/faulty.cu cuda_program faulty "-arch=sm_$(gpu_arch)")
    export FAULTY
}

teardown_file() { gpu_cluster_stop; }

setup() {
    need_gpu
    need_nvcc
    cd "$BATS_TEST_TMPDIR" || return
    printf '12.9\n%s\n' "$(driver_cuda)" | sort -CV || skip "needs a driver with the error log"
}

need_module() { python3 -c "import importlib.util as u, sys; sys.exit(not u.find_spec('$1'))" || skip "needs $1"; }

step() { timeout 90 srun -p gpu -w n1 --gpus=1 "$@"; }
four() { step -n4 "$@"; }
four_by_mpirun() { timeout 90 mpirun --oversubscribe --bind-to none -n 4 gpu-check run "$@"; }

# told_once CODE RANK [TEXT...]: that is the only finding.
told_once() {
    local text
    [[ $(grep -cE 'gpu-check: (warning|error)' <<<"$output") == 1 ]] || fail "expected one finding"
    grep -qE "gpu-check: .*: rank $2: .*\[$1\]" <<<"$output" || fail "expected $1 on rank $2"
    for text in "${@:3}"; do output_has "$text"; done
}

# faults STARTER: programs that ignore a fault are told as well, so these exit with 0.
faults() {
    local kind number rank=0
    for kind in stray:700 unaligned:716 assertion:710 trap:719; do
        number=${kind#*:}
        run "$1" "$FAULTY" "${kind%:*}" "$rank" 0
        status_is 0
        told_once gpu-fault "$rank" "$number (CUDA_ERROR_" asynchronous "GPU 0" "points at the program"
        rank=$((rank + 1))
    done
}

# errors STARTER
errors() {
    run "$1" "$FAULTY" memory 1
    told_once gpu-out-of-memory 1 "MiB in use on GPU 0"
    run "$1" "$FAULTY" ordinal 2
    told_once invalid-ordinal 2 "bind="
    run "$1" "$FAULTY" block 3
    told_once cuda-error 3
    run "$1" "$FAULTY" free 0
    told_once cuda-error 0 cuMemFree
}

@test "srun: each fault on one rank of four is told once, on that rank, with its Xid" {
    faults four
}

@test "srun: each error that ends one rank of four is told once, on that rank" {
    errors four
    output_has_once "summary: of 4 tasks here, 1 failed"
}

@test "srun: an error that the program recovers from is not told" {
    run four "$FAULTY" memory 1 0
    status_is 0
    output_lacks gpu-check
}

@test "mpirun gpu-check run: each fault on one rank of four is told once, on that rank" {
    faults four_by_mpirun
}

@test "mpirun gpu-check run: each error that ends one rank of four is told once, on that rank" {
    errors four_by_mpirun
}

@test "in a batch job a fault is told once, through srun, the launcher or a plain mpirun" {
    # Without SLURM_JOBID, mpirun starts the ranks itself, as it does on a job's first node.
    local start mpirun="env -u SLURM_JOBID mpirun --oversubscribe --bind-to none -n 4"
    for start in "srun -n4" "$mpirun gpu-check run" "$mpirun"; do
        run batch -p gpu -w n1 -n4 --gpus=1 --wrap "$start $FAULTY stray 2 0; sleep 3"
        told_once gpu-fault 2 "700 (CUDA_ERROR_"
    done
}

@test "without the log, the Xid and the status are still told" {
    run step env -u CUDA_LOG_FILE "$FAULTY" stray
    status_is 1
    told_once gpu-fault 0 "31 points at the program" "exited with status 1"
}

@test "the user's own log is written, and read too" {
    CUDA_LOG_FILE=$PWD/own.log run four "$FAULTY" trap 3
    told_once gpu-fault 3
    grep -q "Returning 719" own.log
}

@test "debug names the kernel, and leaves no dump" {
    run four --gpu-check=debug "$FAULTY" unaligned 1
    told_once gpu-fault 1 "load_unaligned(int*)"
    [[ -z $(find "$CLUSTER/tmp" . -name '*core*') ]] || fail "a dump was left"
}

@test "PyTorch: an index error, and running out of memory, on one rank of four" {
    need_module torch
    cat >wrong.py <<'END'
import os, sys, time, torch
ones = torch.ones(8, device="cuda")
if os.environ.get("OMPI_COMM_WORLD_RANK", os.environ.get("SLURM_PROCID")) != "2":
    time.sleep(1)
elif sys.argv[1] == "index":
    print(ones[torch.tensor([99], device="cuda")].sum().item())
else:
    kept = [torch.empty(1 << 33, dtype=torch.uint8, device="cuda") for _ in range(1000)]
END
    four_by_mpirun python3 wrong.py index >mpirun.out 2>&1 &
    run four python3 wrong.py index
    wait $! || true
    told_once gpu-fault 2 "710 (CUDA_ERROR_ASSERT)"
    run cat mpirun.out
    told_once gpu-fault 2 "710 (CUDA_ERROR_ASSERT)"
    run four python3 wrong.py memory
    told_once gpu-out-of-memory 2 "MiB in use on GPU 0" "held by"
    run four_by_mpirun python3 wrong.py memory
    told_once gpu-out-of-memory 2 "MiB in use on GPU 0" "held by"
}

# healthy SCRIPT: it prints 42, the plugin nothing, and the launcher no finding.
healthy() {
    timeout 90 gpu-check run python3 "$1" >launcher.out 2>&1 &
    run step python3 "$1"
    wait $! || { cat launcher.out && false; }
    status_is 0
    output_has 42
    output_lacks gpu-check
    run cat launcher.out
    only_verdict_is_said
    output_has ": ok: "
}

@test "a healthy PyTorch job prints nothing, and torch.profiler sees its kernels" {
    need_module torch
    cat >train.py <<'END'
import torch
model = torch.nn.Sequential(torch.nn.Conv2d(3, 8, 3), torch.nn.Flatten(), torch.nn.Linear(288, 1))
model, batch = model.cuda(), torch.randn(4, 3, 8, 8).pin_memory().cuda()
try:
    torch.empty(1 << 42, dtype=torch.uint8, device="cuda")
except torch.cuda.OutOfMemoryError:
    pass
with torch.profiler.profile(activities=[torch.profiler.ProfilerActivity.CUDA]) as profile:
    model(batch).sum().backward()
    torch.cuda.synchronize()
print("kernels", any(e.device_type == torch.autograd.DeviceType.CUDA for e in profile.events()))
__import__("time").sleep(2)
print(42)
END
    healthy train.py
    grep -q "kernels True" launcher.out || ! python3 train.py | grep "kernels True"
}

@test "a healthy JAX job prints nothing" {
    need_module jax
    echo "import jax; print(jax.device_put(jax.numpy.ones(42), jax.devices('gpu')[0]).sum())" >sum.py
    XLA_PYTHON_CLIENT_MEM_FRACTION=.2 healthy sum.py
}

@test "a healthy CuPy job prints nothing" {
    need_module cupy
    echo "import cupy; print(cupy.ones(42).sum())" >sum.py
    healthy sum.py
}

@test "ncu works as before" {
    command -v ncu >/dev/null || skip "needs ncu"
    local ncu=(ncu --clock-control none --metrics gpu__time_duration.sum "$FAULTY" none)
    "${ncu[@]}" | grep -q gpu__time_duration.sum || skip "ncu does not work on this machine"
    run step --gpu-check "${ncu[@]}"
    status_is 0
    output_has gpu__time_duration.sum
    only_verdict_is_said
}

@test "compute-sanitizer works as before" {
    command -v compute-sanitizer >/dev/null || skip "needs compute-sanitizer"
    compute-sanitizer "$FAULTY" none | grep -q " 0 errors" || skip "it does not work on this machine"
    run step --gpu-check compute-sanitizer "$FAULTY" none
    status_is 0
    output_has "ERROR SUMMARY: 0 errors"
    only_verdict_is_said
    run step compute-sanitizer "$FAULTY" stray
    output_has "Invalid __global__ write"
}

@test "gpu-unused: a step that makes no context is told, and one that does is not" {
    configure "short_step = 1s"
    run step sleep 1.5
    output_has_once "[gpu-unused]"
    run step sh -c "sleep 1.5 | $FAULTY turns"
    configure
    output_lacks gpu-check
}
