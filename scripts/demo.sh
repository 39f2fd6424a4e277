#!/usr/bin/env bash
# demo.sh BUILD OUT: profiles a sample on an NVIDIA GPU, or else on an OpenCL device, and
# writes the trace and its HTML report into the folder OUT.
set -euo pipefail
bin=$1/bin
trace=$2/demo.gpuprof
page=$2/demo.html

# Prints a command, and then runs it.
show() {
  printf '\n$ %s\n' "$*"
  "$@"
}

if ! grep -q '^GPU ' <<<"$(nvidia-smi -L 2>/dev/null)"; then
  fallback_reason="There is no NVIDIA GPU here"
elif [[ ! -x $bin/multi_gpu ]]; then
  fallback_reason="There is an NVIDIA GPU here but no nvcc"
fi

if [[ -v fallback_reason ]]; then
  printf '\n%s, so the demo runs on an OpenCL device.\n' "$fallback_reason"
  echo "With PoCL that device is the CPU. The kernels really run, and the times are measured."
  sample=(--trace opencl -- "$bin/opencl_blur")
else
  sample=(-- "$bin/multi_gpu")
fi

show "$bin/gpuprof" run --no-summary --overwrite -o "$trace" "${sample[@]}" 2>&1
show "$bin/gpuprof" stats --report scopes,kernels "$trace" 2>&1
show "$bin/gpuprof" advise --top 1 "$trace" 2>&1
show "$bin/gpuprof" report --overwrite -o "$page" "$trace" 2>&1
printf '\nOpen this page in a browser: file://%s\n' "$(realpath "$page")"
