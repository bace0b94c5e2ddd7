# shellcheck shell=bash disable=SC2154
# For tests on a real GPU. Load it after common.bash.

have_gpu() { nvidia-smi -L 2>/dev/null | grep -q '^GPU'; }
need_gpu() { have_gpu || skip "needs an NVIDIA GPU"; }

# The first GPU's compute capability, as in sm_90.
gpu_arch() { nvidia-smi -i 0 --query-gpu=compute_cap --format=csv,noheader | tr -d .; }

# The CUDA version that the driver supports: 13.0.
driver_cuda() { gpu-check node --json | jq -r .driver.cuda; }

# For setup_file; does nothing without a GPU. Each of the two nodes has the machine's first GPU,
# and answers from the real driver. Call need_gpu in setup.
gpu_cluster_start() {
    have_gpu || return 0
    CLUSTER_DEVICE=$(find /dev -maxdepth 1 -name 'nvidia[0-9]*' | sort | head -n 1) cluster_start
    plugstack
}

gpu_cluster_stop() { [[ -z ${CLUSTER:-} ]] || cluster_stop; }

# nvml_start_program FOLDER: builds tests/bench/nvml_start.c there, and prints its path.
nvml_start_program() {
    cc -O2 -I"$TESTS/../wrapper" -o "$1/nvml_start" "$TESTS/bench/nvml_start.c" -ldl && echo "$1/nvml_start"
}
