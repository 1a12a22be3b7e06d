#!/bin/sh
# Installs the Debian or Ubuntu packages that the tests need, if any is missing.
set -eu
cd "$(dirname "$0")/.."

major=$(gcc -dumpversion | cut -d. -f1)
wanted="g++ gfortran gcc-$major-offload-nvptx gcc-$major-offload-amdgcn
  clang-22 clang-tools-22 lld-22 libomp-22-dev liboffload-22-dev llvm-22 clang-19 clang-tools-19 lld-19
  cmake ninja-build meson autoconf automake libtool ccache distcc lld locales libopenmpi-dev git chromium
  libeigen3-dev libboost-dev libthrust-dev libglm-dev"

as_root() { if [ "$(id -u)" = 0 ]; then "$@"; else sudo "$@"; fi; }

is_offered() { LC_ALL=C apt-cache policy "$1" | grep -q 'Candidate: [0-9]'; }

missing=
for package in $wanted; do
  [ "$(dpkg-query --show --showformat='${db:Status-Status}' "$package" 2>/dev/null)" = installed ] || missing="$missing $package"
done
offered= lacking=
[ -z "$missing" ] || as_root apt-get update -qq
for package in $missing; do
  if is_offered "$package"; then offered="$offered $package"; else lacking="$lacking $package"; fi
done
if [ -n "$lacking" ]; then
  echo "This distribution lacks these packages, so the tests that need them will be skipped:$lacking"
  [ -z "${OMPPD_TEST_SKIPS_NOTHING-}" ] || exit 1
fi
if [ -n "$offered" ]; then
  echo "The tests need these system packages, which will now be installed with apt-get:$offered"
  # shellcheck disable=SC2086
  as_root env DEBIAN_FRONTEND=noninteractive apt-get install -y -qq $offered
fi

# Only Clang 19's package has a GPU run time to link, and it conflicts with Clang 22's. So it is unpacked here.
if [ ! -d build/llvm-19 ] && command -v clang-19 >/dev/null; then
  echo "Unpacking libomp-19-dev and libomp5-19 in build/llvm-19"
  rm -rf build/download && mkdir -p build/download
  (
    cd build/download
    apt-get download -qq libomp-19-dev libomp5-19 2>/dev/null ||
      { as_root apt-get update -qq && apt-get download -qq libomp-19-dev libomp5-19; }
    for package in ./*.deb; do dpkg -x "$package" root; done
  )
  mv build/download/root build/llvm-19
  rm -r build/download
fi
