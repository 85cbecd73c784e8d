# shellcheck shell=bash
# Where the project's environment is, and how to enter it. Every tool sources this first.

set -euo pipefail

root=$(CDPATH='' cd -P -- "$(dirname -- "${BASH_SOURCE[0]}")/../.." && pwd)

say() { printf '==> %s\n' "$*" >&2; }

fail() {
  printf '%s: error: %s\n' "${0##*/}" "$*" >&2
  exit 1
}

has() { command -v "$1" >/dev/null; }

# Prints the comment at the top of the running tool.
usage() { sed -n '2,/^$/s/^# \?//p' "$0"; }

# Waits for other tools to finish with the environment and the build. Lasts until `unlock`.
lock() {
  has flock || fail "flock is missing; install util-linux"
  mkdir -p "$root/.env"
  exec 9>"$root/.env/lock"
  if ! flock --nonblock 9; then
    say "Waiting for another set-up or build in this checkout"
    flock 9
  fi
}

unlock() { exec 9>&-; }

find_conda() { type -P micromamba || type -P mamba || type -P conda || true; }

choose_route() {
  if [[ -n ${OPSMITH_ROUTE:-} ]]; then
    echo "$OPSMITH_ROUTE"
  elif [[ -d $root/.env/conda ]]; then
    echo conda
  elif [[ -d $root/.env/venv || -z $(find_conda) ]]; then
    echo venv
  else
    echo conda
  fi
}

route=$(choose_route)
[[ $route == conda || $route == venv ]] || fail "OPSMITH_ROUTE must be conda or venv, not '$route'"
prefix=$root/.env/$route

is_plain() (LC_ALL=C && [[ $1 =~ ^[A-Za-z0-9_./+-]+$ ]])

# Prints the prefix, or a link to it if its path has spaces or letters that pkg-config mangles.
plain_prefix() {
  local link=$prefix folder=${XDG_CACHE_HOME:-${HOME:-}/.cache}/opsmith
  if ! is_plain "$prefix"; then
    is_plain "$folder" || folder=${TMPDIR:-/tmp}/opsmith-$UID
    (umask 077 && mkdir -p "$folder")
    if ! is_plain "$folder" || [[ ! -O $folder ]]; then
      fail "set XDG_CACHE_HOME to a folder of your own whose path is ASCII without spaces"
    fi
    link=$folder/env-$(sha256sum <<<"$prefix" | cut -c1-16)
    [[ $link -ef $prefix ]] || ln -sfn "$prefix" "$link"
  fi
  echo "$link"
}

# prepend VARIABLE SEPARATOR VALUE
prepend() {
  local old=${!1:-}
  [[ $old == "$3" || $old == "$3$2"* ]] || export "$1=$3${old:+$2$old}"
}

activate() {
  local plain folder
  prepend PATH : "$root/tools/bin:$prefix/bin"
  if ! has nvcc && [[ -n ${CUDA_HOME:-} && -x $CUDA_HOME/bin/nvcc ]]; then PATH+=:$CUDA_HOME/bin; fi
  # Otherwise ccache passes over every file that uses the precompiled header.
  prepend CCACHE_SLOPPINESS , pch_defines,time_macros
  if [[ $route == conda ]]; then
    plain=$(plain_prefix)
    prepend PKG_CONFIG_PATH : "$plain/lib/pkgconfig:$plain/share/pkgconfig"
    # conda's libraries need its own libstdc++ and OpenMP runtime, not the compiler's.
    prepend LDFLAGS ' ' "-L$plain/lib -Wl,-rpath,$plain/lib"
  else
    # Where Debian has several builds of OpenBLAS, its default is not the one for OpenMP.
    for folder in /usr/lib/*/openblas-openmp/pkgconfig; do
      if [[ -d $folder ]]; then prepend PKG_CONFIG_PATH : "$folder"; fi
    done
  fi
}
