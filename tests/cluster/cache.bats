#!/usr/bin/env bats
# A job's later steps reuse what the first found of the node and of the libraries: for a
# pass, and for nothing else.
load ../lib/common
load ../lib/site
load ../lib/standin
load ../lib/watch
load ../lib/programs

setup_file() {
    ! unshare --mount true 2>/dev/null || export CLUSTER_MOUNTS=yes
    site_start
    mkdir "$CLUSTER/driver"
    [[ -z ${CLUSTER_MOUNTS:-} || ! -d /proc/driver ]] ||
        nsenter --mount --target "$(<"$CLUSTER/run/n2.started")" mount --bind "$CLUSTER/driver" /proc/driver
}
teardown_file() { cluster_stop; }

setup() {
    [[ -n ${CLUSTER_MOUNTS:-} && -d /proc/driver ]] || skip "needs root, to stand in for /proc/driver"
    watch_reset
    use_nvml gpu gpu gpu gpu
    use_libcuda
    kernel_lists 0 96.00.74.00.0d
    kernel_lists 1 96.00.74.00.0d
    JOB=$(salloc --no-shell -p h100 --gpus=2 2>&1 | grep -oP 'Granted job allocation \K[0-9]+')
    step true
    ENTRY=$(echo "$CLUSTER/tmp/gpu-check-facts.$UID/$JOB".*)
    [[ -s $ENTRY ]]
}
teardown() { scancel --me; }

# kernel_lists GPU BIOS: as the kernel driver does, with question marks for a GPU that is lost.
kernel_lists() {
    local folder=$CLUSTER/driver/nvidia/gpus/0000:$(($1 + 1))8:00.0
    mkdir -p "$folder"
    printf 'Model: \t\t NVIDIA H100\nGPU UUID: \t GPU-a900000%d-0000-4000-8000-000000000000\nVideo BIOS: \t %s\n' \
        "$1" "$2" >"$folder/information"
}

step() { timeout 60 srun --jobid="$JOB" -n1 --gpus=1 "$@"; }

# Only a step that does not wait for NVML can pass beside this one.
passes_from_cache() {
    nvml "init 9"
    run step --gpu-check "$CLUSTER/work/new" --help
    nvml gpu gpu gpu gpu
    [[ $output == *"gpu-check: n2: ok"* ]]
}

@test "a later step does not wait for NVML, and the facts are private" {
    [[ $(stat -c %a "${ENTRY%/*}") == 700 ]]
    passes_from_cache
}

@test "another set of GPUs, and another job, ask NVML" {
    nvml "gpu lost" "gpu lost" "gpu lost" "gpu lost"
    run -69 step --gpus=2 "$CLUSTER/work/new"
    run -69 on_h100 "$CLUSTER/work/new"
}

@test "a stale cache never refuses: the verdict is NVML's of now" {
    local program
    need_nvcc
    program=$(cuda_program solver -arch=sm_90)
    rm "$ENTRY"
    nvml "gpu volta" gpu gpu gpu
    step true
    grep -qF '"7.0"' "$ENTRY"
    nvml gpu gpu gpu gpu
    run -0 step --gpu-check "$program"
    output_has "gpu-check: n2: ok"
    output_has "(9.0)"
}

@test "a damaged, expired or exposed cache is ignored" {
    local harm
    for harm in "truncate -s 100 $ENTRY" "sed -i s/H100/H900/ $ENTRY" "touch -d -6min $ENTRY" \
        "touch -d tomorrow $ENTRY" "rm $ENTRY && mkfifo $ENTRY" "chmod 755 ${ENTRY%/*}"; do
        eval "$harm"
        run step --gpu-check "$CLUSTER/work/new"
        output_has "gpu-check: n2: ok"
        output_lacks H900
        run ! passes_from_cache_after "$harm"
        rm -rf "${ENTRY%/*}"
        step true
    done
}

passes_from_cache_after() { eval "$1" && passes_from_cache; }

@test "a GPU that is lost between two steps is refused in the next" {
    nvml "gpu lost" gpu gpu gpu
    kernel_lists 0 '??.??.??.??.??'
    run -69 step "$CLUSTER/work/new"
    output_has "is lost"
}

@test "a loss that the kernel's list does not show is told while the next step runs" {
    nvml "gpu lost" gpu gpu gpu
    run -0 step sleep 2
    output_has "is lost"
    run -69 step "$CLUSTER/work/new"
}

# Makes ./split, which needs libpart.so and finds it in ./first or else in ./second.
split_program() {
    mkdir first second
    part_library any second
    echo 'int main(void) { return 0; }' |
        cc -x c - -o split -Wl,--no-as-needed -Lsecond -lpart
    export LD_LIBRARY_PATH=$PWD/first:$PWD/second:$LD_LIBRARY_PATH
}

# part_library any|sm_70 FOLDER
part_library() {
    printf '.section .nv_fatbin, "a"\n.incbin "%s"\n' "$TESTS/demo/$1.fatbin" |
        cc -shared -x assembler - -Wl,-z,noexecstack -o "$2/libpart.so"
}

loader_entries() { stat -c '%n %y' "${ENTRY%.*}".loader-*; }

@test "a later step does not run the loader again on files that are unchanged" {
    local before
    split_program
    run -0 step --gpu-check ./split
    output_has "gpu-check: n2: ok"
    before=$(loader_entries)
    run -0 step --gpu-check ./split
    output_has "gpu-check: n2: ok"
    [[ $(loader_entries) == "$before" ]]
    touch second/libpart.so
    run -0 step --gpu-check ./split
    [[ $(loader_entries) != "$before" ]]
}

@test "a library that is removed, replaced or hidden between two steps is told in the next" {
    local change
    split_program
    export STANDIN_CUDA_FAIL=cuModuleLoadData=209
    for change in "rm second/libpart.so" "part_library sm_70 second" "part_library sm_70 first"; do
        part_library any second
        run -0 step --gpu-check ./split
        output_has "gpu-check: n2: ok"
        eval "$change"
        run step --gpu-check ./split
        output_lacks "gpu-check: n2: ok"
        output_has libpart.so
    done
}

@test "a damaged answer of the loader's refuses nothing" {
    split_program
    step ./split
    sed -i 's/libpart.so => .*/libpart.so => not found/' "${ENTRY%.*}".loader-*
    grep -q 'libpart.so => not found' "${ENTRY%.*}".loader-*
    run -0 step --gpu-check ./split
    output_has "gpu-check: n2: ok"
}

@test "a failed step drops the facts, and so does an Xid" {
    run -1 step false
    [[ ! -e $ENTRY ]]
    step true
    nvml gpu gpu gpu gpu "xid 0 79"
    run step sleep 2
    output_has "Xid"
    [[ ! -e $ENTRY ]]
}

@test "a batch job leaves no facts behind" {
    run -0 batch -p h100 --gpus=1 --wrap "srun true; ls $CLUSTER/tmp/gpu-check-facts.$UID/\$SLURM_JOB_ID.*"
    [[ $output == *gpu-check-facts* && ! -e $output ]]
}
