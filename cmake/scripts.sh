# shellcheck shell=bash
# Shared by examples/run, tests/run, tests/matrix, bench/run and .ci/run. Sourcing it sets:
#   root        the repository
#   build_root  where builds go: $REDLATCH_BUILD_ROOT, or build/ in the repository
#   cores       how many compilers run at once: $REDLATCH_JOBS, or one per core

root=$(cd "$(dirname "${BASH_SOURCE[0]}")/.." && pwd)
build_root=${REDLATCH_BUILD_ROOT:-$root/build}
cores=${REDLATCH_JOBS:-$(nproc)}

say() { printf '==> %s\n' "$*" >&2; }

die() {
  printf '%s: %s\n' "$0" "$*" >&2
  exit 2
}

# Prints the comment at the top of the calling script.
usage() { sed -n '2,/^[^#]/s/^# \{0,1\}//p' "$0"; }

have_program() { command -v "$1" >/dev/null; }

have_header() {
  local prefix prefixes
  IFS=: read -ra prefixes <<<"${CMAKE_PREFIX_PATH:-}"
  for prefix in "${prefixes[@]}" /usr /usr/local; do
    [[ -e $prefix/include/$1 ]] && return
  done
  return 1
}

# Whether what a Debian package provides is here, however it was installed.
have_package() {
  case $1 in
    g++) have_program "${CXX:-c++}" ;;
    libasio-dev) have_header asio.hpp ;;
    libbenchmark-dev) have_header benchmark/benchmark.h ;;
    libboost1.81-dev) have_header boost/asio/deferred.hpp ;; # Since Boost 1.80.
    libgmock-dev) have_header gmock/gmock.h ;;
    libgtest-dev) have_header gtest/gtest.h ;;
    libhiredis-dev) have_header hiredis/hiredis.h ;;
    liblua5.1-0-dev) have_header lua5.1/lua.hpp || have_header lua-5.1/lua.hpp ;;
    libssl-dev) have_header openssl/ssl.h ;;
    lua-check) have_program luacheck ;;
    ninja-build) have_program ninja ;;
    nutcracker) PATH=$PATH:/usr/sbin have_program nutcracker ;;
    prometheus) have_program promtool ;;
    python3-redis) /usr/bin/python3 -c 'import redis' 2>/dev/null ;;
    redis-server) have_program "${REDLATCH_SERVER:-redis-server}" ;;
    *) have_program "$1" || dpkg-query -Wf '${Status}' "$1" 2>/dev/null | grep -q 'ok installed' ;;
  esac
}

as_root() {
  if ((EUID == 0)); then "$@"; else sudo "$@"; fi
}

# Debian starts a service when it installs one, unless policy-rc.d forbids it. We want only the
# programs. A policy that is there already is the administrator's, and stays.
apt_install() (
  policy=/usr/sbin/policy-rc.d
  if [[ ! -e $policy ]]; then
    trap 'as_root rm -f "$policy"' EXIT
    printf '#!/bin/sh\nexit 101\n' | as_root tee "$policy" >/dev/null
    as_root chmod +x "$policy"
  fi
  services=()
  for package; do
    if [[ $package =~ ^(redis-server|prometheus|nutcracker|postgresql)$ ]] &&
      ! dpkg-query -s "$package" &>/dev/null; then
      services+=("$package")
    fi
  done
  as_root apt-get update -qq || say "Some package lists could not be refreshed"
  as_root env DEBIAN_FRONTEND=noninteractive \
    apt-get install -qq --no-install-recommends "$@" >/dev/null || die "could not install: $*"
  if ((${#services[@]})) && have_program systemctl; then
    as_root systemctl --quiet disable "${services[@]}" ||
      say "These may start at the next boot: ${services[*]}"
  fi
)

# need PACKAGE...: installs those that are missing of these Debian packages, and of the ones that
# every build needs.
need() {
  local package missing=()
  if [[ -n ${REDLATCH_SERVER:-} ]] && ! have_program "$REDLATCH_SERVER"; then
    die "REDLATCH_SERVER names no program: $REDLATCH_SERVER"
  fi
  for package in g++ cmake ninja-build libhiredis-dev libssl-dev "$@"; do
    have_package "$package" || missing+=("$package")
  done
  ((${#missing[@]})) || return 0
  have_program apt-get || die "install what Debian calls ${missing[*]}, then run this again"
  ((EUID == 0)) || have_program sudo || die "as root, run: apt-get install ${missing[*]}"
  say "Installing ${missing[*]}"
  apt_install "${missing[@]}"
}

need_for_tests() {
  need redis-server libgtest-dev libgmock-dev python3-redis prometheus faketime openssl git \
    pkg-config liblua5.1-0-dev lua-check nutcracker libboost1.81-dev libasio-dev "$@"
}

# configure PRESET [CMAKE_ARGUMENT...]: prepares $build_root/PRESET.
configure() {
  cmake -S "$root" -B "$build_root/$1" --preset "$1" --log-level=WARNING "${@:2}" >/dev/null
}

# build PRESET [TARGET...]: configures and builds in $build_root/PRESET.
build() {
  local preset=$1
  shift
  say "Building in $build_root/$preset"
  configure "$preset"
  cmake --build "$build_root/$preset" --parallel "$cores" --target "${@:-all}" >&2
}

# run_tests DIRECTORY [CTEST_ARGUMENT...]. Tests mostly wait, so more run at once than cores.
run_tests() {
  ctest --test-dir "$1" --output-on-failure --no-tests=error \
    --parallel "${CTEST_PARALLEL_LEVEL:-$((cores * 3))}" "${@:2}"
}
