#!/usr/bin/env bash
# Runs each program of the kit beside this file, and compares what it prints with its .expected, a pattern.
# Every program prints something else when its kernels fall back on the host. Those under gcc/ are controls from plain
# GCC: where one fails too, suspect GCC or the driver.
shopt -s extglob nullglob
cd "$(dirname "$0")" || exit 2
export LD_LIBRARY_PATH=${LD_LIBRARY_PATH:+$LD_LIBRARY_PATH:}$PWD/lib OMP_TARGET_OFFLOAD=mandatory

passed=0 failed=0
for expected in {omppd,gcc}/*.expected; do
  program=${expected%.expected}
  printed=$(timeout 120 "./$program" 2>&1)
  status=$?
  read -rd '' -a words <<<"$printed"
  if [[ $status = 0 && ${words[*]} == $(<"$expected") ]]; then
    passed=$((passed + 1))
    echo "ok      $program"
  else
    failed=$((failed + 1))
    echo "FAILED  $program: status $status"
    echo "        printed:  ${words[*]:0:200}"
    echo "        expected: $(head -c 1000 "$expected")"
  fi
done
echo "$passed passed, $failed failed"
[[ $failed = 0 && $passed != 0 ]]
