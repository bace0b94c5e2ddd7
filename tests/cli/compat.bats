#!/usr/bin/env bats
# Verdicts on real nvcc output and real libcuda builds, for recorded nodes.
# shellcheck disable=SC2016,SC2153 # $ORIGIN is for the loader; NODES is from common
load ../lib/common
load ../lib/programs

setup() {
    cd "$BATS_TEST_TMPDIR" || return
    unset LD_LIBRARY_PATH CUDA_VISIBLE_DEVICES
    NODE=$NODES/h100.json
}

# verdict_is "VERDICT [CODE...]" COMMAND...
verdict_is() {
    local expected=$1
    shift
    run --separate-stderr gpu-check check --node "$NODE" --json "$@"
    json_is '[.verdict, .findings[].code] | join(" ")' "$expected"
    if [[ $expected == refuse* ]]; then status_is 78; else status_is 0; fi
}

# use_node CAPABILITY RELEASE CUDA
use_node() {
    NODE=$PWD/node.json
    jq --arg gpu "$1" --arg release "$2" --arg cuda "$3" \
        '.driver = {version: $release, cuda: $cuda} | .gpus[].capability = $gpu' \
        "$NODES/h100.json" >"$NODE"
}

with_libcuda() {
    need_dep "libcuda-$1"
    LD_LIBRARY_PATH=$(libcuda_folder "$1") "${@:2}"
}

# part NAME FATBIN: libNAME.so, with kernels.
part() { fatbin_program "$2" "lib$1.so" -shared -fPIC "-Dmain=$1"; }

# program_of OUTPUT CC_FLAG...: no CUDA of its own.
program_of() {
    echo 'int main(void) { return 0; }' | cc -x c - -x none -o "$1" -L. -Wl,--no-as-needed "${@:2}"
}

# outcomes_are UNDER_580 UNDER_595 UNDER_575 PROGRAM: the errors that an H100 gave for builds of
# this kind, with kernel driver 580.178.04 and each of those libcuda first on the library path.
outcomes_are() {
    local -A verdict=([0]=pass [209]="refuse no-kernel-image" [222]="refuse ptx-too-new"
        [35]="refuse driver-too-old" [803]="refuse driver-mismatch")
    verdict_is "${verdict[$1]}" "$4"
    with_libcuda 595 verdict_is "${verdict[$2]}" "$4"
    with_libcuda 575 verdict_is "${verdict[$3]}" "$4"
}

@test "builds of CUDA 13.2 are judged as an H100 ran them" {
    need_dep cuda-13.2
    outcomes_are 222 0 35 "$(cuda_program solver -arch=sm_80)"
    outcomes_are 0 0 35 "$(cuda_program solver -arch=sm_90)"
    outcomes_are 0 0 35 "$(cuda_program solver -arch=sm_90 -cudart shared)"
    outcomes_are 209 209 35 "$(cuda_program solver -gencode arch=compute_80,code=sm_80)"
}

@test "device code of CUDA 12 is judged as an H100 ran it" {
    for name in 12.0-sm_80-ptx 12.0-sm_90a-lz4; do
        fatbin_program "$name" solver
        outcomes_are 0 0 803 ./solver
    done
}

@test "separately compiled code runs by the PTX that the driver links anew" {
    need_dep cuda-13.2
    solver=$(cuda_program solver -arch=sm_75 -rdc=true)
    with_libcuda 595 verdict_is pass "$solver"
    verdict_is "refuse ptx-too-new" "$solver"
    output_has "sm_75, PTX 9.2 for compute_75"
    verdict_is "refuse no-kernel-image" \
        "$(cuda_program solver -gencode arch=compute_80,code=sm_80 -rdc=true)"
}

@test "a refusal names the cause, the evidence and the fix" {
    need_nvcc
    solver=$(cuda_program solver -gencode arch=compute_80,code=sm_80)
    run -78 gpu-check check --node "$NODE" "$solver"
    output_has "error: n2: $solver has no code that runs on this GPU [no-kernel-image]"
    output_has "program  $solver: sm_80, no PTX"
    output_has "GPU      NVIDIA H100 80GB HBM3 (9.0), driver 580.178.04 (CUDA 13.0)"
    output_has "fix      rebuild with -arch=sm_90"
}

@test "machine code runs on later minors, a code on its own GPU, f code on its family" {
    fatbin_program 12.0-sm_90a-lz4 exact
    fatbin_program 12.9-sm_100f family
    fatbin_program 12.0-sm_80-ptx plain
    use_node 8.9 580.178.04 13.0
    CUDA_DISABLE_PTX_JIT=1 verdict_is pass ./plain
    use_node 10.3 580.178.04 13.0
    verdict_is pass ./family
    verdict_is "refuse no-kernel-image" ./exact
    use_node 12.0 580.178.04 13.0
    verdict_is "refuse no-kernel-image" ./family
}

@test "the JIT variables count, also behind env" {
    fatbin_program 13.2-sm_90-zstd machine
    fatbin_program 12.0-sm_80-ptx ptx
    verdict_is "refuse no-kernel-image" env CUDA_FORCE_PTX_JIT=1 ./machine
    CUDA_DISABLE_PTX_JIT=1 verdict_is "refuse no-kernel-image" ./ptx
    json_is '.findings[0].fix' "unset CUDA_DISABLE_PTX_JIT"
    CUDA_FORCE_PTX_JIT=1 verdict_is pass ./ptx
}

@test "a stripped program with a static runtime needs its major version, and no more" {
    need_dep cuda-13.2
    strip -o solver "$(cuda_program solver -arch=sm_90)"
    verdict_is pass ./solver
    use_node 9.0 535.183.01 12.2
    verdict_is "refuse driver-too-old" ./solver
    with_libcuda 595 verdict_is pass ./solver
}

@test "before CUDA 11 the runtime's minor version counts" {
    cc -shared -x c /dev/null -Wl,-soname,libcudart.so.10.2 -o libcudart.so.10.2
    program_of solver libcudart.so.10.2 -Wl,-rpath,'$ORIGIN'
    use_node 7.0 418.87.01 10.1
    verdict_is "refuse driver-too-old" ./solver
    use_node 7.0 440.33.01 10.2
    verdict_is pass ./solver
}

@test "host code built by nvcc has no kernels to miss" {
    need_nvcc
    echo 'int main() { return cudaFree(0); }' >host.cu
    verdict_is pass "$(CUDA_SOURCE=host.cu cuda_program host -gencode arch=compute_80,code=sm_80)"
}

@test "the stub is known by its folder, or by its answer" {
    fatbin_program 12.0-sm_80-ptx solver
    standin_libcuda stubs
    LD_LIBRARY_PATH=stubs verdict_is "refuse stub-driver" ./solver
    json_is '.findings[0].fix | startswith("take \(env.PWD)/stubs off LD_LIBRARY_PATH")' true
    stub_folder lib || skip "needs the toolkit's stubs"
    LD_LIBRARY_PATH=$PWD/lib verdict_is "refuse stub-driver" ./solver
}

@test "a run path counts only if the runtime's dlopen would search it" {
    need_nvcc
    standin_libcuda stubs
    echo 'int cudaFree(void *); int main(void) { return cudaFree(0); }' >host.c
    path=$PWD/stubs:$(cudart_folder)
    cc host.c -o runpath -L"$(cudart_folder)" -lcudart -Wl,--enable-new-dtags,-rpath,"$path"
    cc host.c -o static -L"$(cudart_folder)" -lcudart_static -lstdc++ -ldl -lrt -lpthread \
        -Wl,--enable-new-dtags,-rpath,"$path"
    cc host.c -o rpath -L"$(cudart_folder)" -lcudart -Wl,--disable-new-dtags,-rpath,"$path"
    for program in runpath static rpath; do
        LD_DEBUG=libs "./$program" 2>loaded || true
        expected=pass
        ! grep -q "calling init: $PWD/stubs/libcuda" loaded || expected="refuse stub-driver"
        verdict_is "$expected" "./$program"
        seen+="$expected;"
    done
    [[ $seen == "pass;refuse stub-driver;"* ]] || fail "the loader did otherwise: $seen"
}

@test "a program linked to libcuda needs none on the machine that judges" {
    standin_libcuda lib
    fatbin_program 12.0-sm_80-ptx solver -Wl,--no-as-needed lib/libcuda.so.1
    verdict_is pass ./solver
    with_libcuda 575 verdict_is "refuse driver-mismatch" ./solver
}

@test "own libraries decide for a program without kernels, behind a symbolic link too" {
    part old 12.9-sm_100f
    part good 12.0-sm_80-ptx
    program_of libouter.so -shared -lold -Wl,-rpath,'$ORIGIN'
    program_of one -louter -Wl,-rpath,'$ORIGIN'
    program_of both -lold -lgood -Wl,-rpath,'$ORIGIN'
    mkdir bin
    ln -s ../one bin/one
    verdict_is "refuse no-kernel-image" bin/one
    json_is '.findings[0].message' "libold.so, which bin/one loads, has no code that runs on this GPU"
    verdict_is "warn no-kernel-image" ./both
}

@test "the folder of a program's libraries is resolved once, however many they are" {
    command -v strace || skip "needs strace"
    local name
    for name in one two three; do part "$name" 12.0-sm_80-ptx; done
    mkdir parts
    mv lib*.so parts
    program_of solver -Lparts -lone -ltwo -lthree -Wl,-rpath,'$ORIGIN/parts'
    verdict_is pass ./solver
    strace -o trace -e trace=%file gpu-check check --node "$NODE" ./solver || skip "cannot trace"
    [[ $(grep -c 'readlink.*/parts"' trace) == 1 ]]
}

@test "the code of NVIDIA's libraries, and of those behind an MPI, refuses nothing" {
    part cublas 12.9-sm_100f
    part transport 12.9-sm_100f
    program_of libucp.so -shared -ltransport -Wl,-rpath,'$ORIGIN'
    program_of solver -lcublas -lucp -Wl,-rpath,'$ORIGIN'
    run -0 gpu-check check --node "$NODE" ./solver
    output_lacks no-kernel-image
}

@test "a missing library is refused, with where it was looked for" {
    part good 12.0-sm_80-ptx
    program_of solver -lgood
    LD_LIBRARY_PATH=/opt/none verdict_is "refuse library-missing" ./solver
    output_has "libgood.so"
    output_has "LD_LIBRARY_PATH=/opt/none"
    verdict_is pass env "LD_LIBRARY_PATH=$PWD" ./solver
}

@test "a damaged library or libcuda makes the verdict unknown" {
    part good 13.2-sm_90-zstd
    program_of solver -lgood -Wl,-rpath,'$ORIGIN'
    standin_libcuda lib
    LD_LIBRARY_PATH=lib STANDIN_CUDA_FAIL=cuDriverGetVersion=crash verdict_is unknown ./solver
    truncate -s -100 libgood.so
    verdict_is unknown ./solver
    output_has "libgood.so: is truncated"
    truncate -s 30 libgood.so
    verdict_is unknown ./solver
}

@test "nothing of the program is run, nor an interpreter that it names" {
    cat >mark.c <<END
#include <fcntl.h>
__attribute__((constructor)) static void mark(void) { creat("$PWD/ran", 0600); }
int main(void) { return 0; }
END
    cc -shared -fPIC mark.c -o libmark.so
    cc -static mark.c -o loader
    fatbin_program 12.0-sm_80-ptx solver -Wl,--no-as-needed,-rpath,"$PWD" -L. -lmark
    fatbin_program 12.0-sm_80-ptx odd -Wl,--dynamic-linker="$PWD/loader"
    verdict_is pass env "LD_PRELOAD=$PWD/libmark.so" ./solver
    verdict_is unknown ./odd
    verdict_is unknown env "LD_AUDIT=$PWD/libmark.so" ./solver
    verdict_is unknown ./loader
    [[ ! -e ran ]]
}

@test "a program without CUDA runs under any libcuda, and the loader is not asked" {
    with_libcuda 575 verdict_is unknown hostname
    command -v strace || skip "needs strace"
    strace -f -o trace -e trace=execve gpu-check check --node "$NODE" hostname || skip "cannot trace"
    [[ $(grep -c 'execve(' trace) == 1 ]]
}

@test "a forward-compatibility libcuda must support the node's kernel driver" {
    need_nvcc
    local solver
    solver=$(cuda_program solver -arch=sm_90)
    use_node 9.0 535.183.01 12.2
    with_libcuda 595 verdict_is pass "$solver"
    use_node 9.0 550.144.03 12.4
    with_libcuda 595 verdict_is "refuse driver-mismatch" "$solver"
    output_has "not made for kernel driver 550"
    output_has "kernel drivers 535, 570, 580, 590, 595"
    output_has "cuda-compat 13.1"
}

@test "cuda-compat is advised only where it would end the refusal" {
    need_nvcc
    local solver
    solver=$(cuda_program solver -arch=sm_90)
    offers() {
        verdict_is "refuse driver-too-old" "$solver"
        json_is '[.findings[0].fix | scan("cuda-compat [0-9.]*")] | join("")' "$1"
    }
    use_node 9.0 550.144.03 12.4
    offers "cuda-compat 13.1"
    output_has "kernel driver 550"
    use_node 10.0 570.172.08 12.8 # only the PTX of CUDA 13.2 fits
    offers "cuda-compat 13.2"
    use_node 9.0 545.23.08 12.3
    offers ""
    use_node 7.0 535.183.01 12.2
    offers ""
    use_node 9.0 570.172.08 12.8
    sed -i 's/NVIDIA H100[^"]*/NVIDIA GeForce RTX 4090/' "$NODE"
    offers ""
}
