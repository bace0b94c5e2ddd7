#!/usr/bin/env bats
# The summary of a step, gpu-check job, and the site's sums.
load ../lib/common
load ../lib/site
load ../lib/standin
load ../lib/watch
load ../lib/programs
load ../lib/use

setup_file() { site_start; }
teardown_file() { cluster_stop; }
setup() { watch_reset; }
teardown() {
    touch go
    scancel --me
}

with_history() {
    mkdir -m 1777 "$CLUSTER/history.$BATS_TEST_NUMBER"
    HISTORY=$CLUSTER/history.$BATS_TEST_NUMBER
    use_gpus "$1" "history = $HISTORY" "${@:2}"
}

@test "the summary has a timeline for each GPU and advice, when the option was typed" {
    use_gpus open "short_step = 1s"
    nvml "gpu open works used=2048" gpu gpu gpu
    ranks sleep --gpus-per-node=2 --gpu-check
    measured 2
    release
    output_has "held 2 GPUs for"
    grep -qE 'GPU 0  \|#+\|  100% working; peak 2.0 of 80 GiB' <<<"$output" || fail "GPU 0"
    grep -qE 'GPU 1  \|_+\|  100% unused' <<<"$output" || fail "GPU 1"
    output_has "next time, ask for 1 GPU on a node"

    use_gpus "open works"
    ranks sleep
    measured 1
    release
    output_is ""
}

@test "the launcher ends with a summary too, unless the run is over before its first interval" {
    use_gpus "open works"
    use_libcuda
    cp "$CLUSTER/work/new" solver
    run -0 gpu-check run sh -c './solver; sleep 1.5'
    output_has "the run held "
    only_verdict_is_said

    use_gpus "open works" "sample_every = 1m"
    run -0 gpu-check run ./solver
    output_has_once gpu-check:
}

@test "only a step in which nothing loads CUDA is told to ask for no GPU" {
    use_gpus "" "short_step = 1s"
    use_libcuda
    run -0 on_h100 --gpu-check sleep 1.5
    output_has "next time, ask for no GPU"
    cp "$CLUSTER/work/new" solver
    run -0 on_h100 --gpu-check sh -c './solver; sleep 1.5'
    output_has "held 1 GPU"
    output_lacks "next time, ask for no GPU"
}

@test "job shows a running job on all of its nodes, and says what to set for a finished one" {
    use_gpus "open works"
    ranks sleep -N2
    measured 1
    run -0 gpu-check job "$(newest_job)"
    output_has "n1: step $(newest_job).0 has held 1 GPU"
    output_has "n2: step"
    output_has "100% working"
    release
    eventually 30 job_is "$(newest_job)" COMPLETED
    run -66 gpu-check job "$(newest_job)"
    output_has "set 'history = FOLDER'"
    run -64 gpu-check job 12x
}

@test "job reads a finished job and its findings from the history, which is private" {
    with_history open "idle_after = 1s"
    ranks sleep
    says gpu-idle
    release
    eventually 30 job_is "$(newest_job)" COMPLETED
    run -0 gpu-check job "$(newest_job)"
    output_has "% idle"
    output_has "[gpu-idle]"
    run -0 gpu-check job --json "$(newest_job)"
    json_is '[.steps[0].gpu_check_use, .steps[0].findings[0].code, .gpu_ms.idle > 0]' '[1,"gpu-idle",true]'
    [[ $(stat -c %a "$HISTORY/$UID") == 700 ]]

    echo '{"gpu_check_use": 1, "gpus": [{"ms"' >"$HISTORY/$UID/$(newest_job)/cut.json"
    run -0 gpu-check job "$(newest_job)"
    output_has "cut.json is damaged"
    output_has "[gpu-idle]"
}

@test "job shows a whole array, or one of its jobs" {
    with_history "pid=1:100 works"
    local job
    job=$(sbatch --parsable -p gpu --gpus=1 --array=3,4 -o /dev/null --wrap "sleep 1.5")
    queue_is_empty() { [[ -z $(squeue -h) ]]; }
    eventually 60 queue_is_empty
    run -0 gpu-check job --json "$job"
    json_is '[.steps[].array_task]' '[3,4]'
    run -0 gpu-check job "${job}_4"
    output_has "${job}_4 on n"
    output_lacks "${job}_3"
}

@test "a history that cannot be written costs the job nothing, and the site is told" {
    use_gpus "open works" "history = /nonexistent"
    ranks sleep
    measured 1
    release
    status_is 0
    output_is ""
    logged 'tostring | contains("history: /nonexistent")'
}

@test "the record of a step whose watcher was killed reaches the history" {
    with_history "open works"
    ranks sleep
    measured 1
    helpers | xargs kill -KILL
    release
    eventually 30 job_is "$(newest_job)" COMPLETED
    eventually 30 has_no_helper
    run -0 gpu-check job --json "$(newest_job)"
    json_is '.gpu_ms.working >= 1000' true
}

@test "report sums the hours that steps have logged, and a script's steps count once" {
    use_gpus "pid=1:100 works"
    run -0 batch -p gpu --gpus=1 --wrap "srun sleep 2"
    logged '.event == "use" and .step == "batch"'
    logged '.event == "use" and .step == "0"'
    run -0 gpu-check report --json "$CLUSTER/syslog.txt"
    local script
    script=$(site_log | jq '.[] | select(.event == "use" and .step == "batch") | .gpu_ms.working')
    json_is '.use.total.working * 3600000 | round' "$script"
    json_is '[.use.users[].name, .use.partitions[].name]' "[\"$(id -un)\",\"gpu\"]"
    run -0 gpu-check report "$CLUSTER/syslog.txt"
    output_has "GPU-hours in 1 measured job"
    output_has "MOST WASTEFUL JOB"
    run -0 gpu-check report --json --user nobody-here "$CLUSTER/syslog.txt"
    json_is .use.jobs '[]'
    run -0 gpu-check report --json --code stall "$CLUSTER/syslog.txt"
    json_is .use.jobs '[]'
}
