# shellcheck shell=bash
# Configures and builds with Meson, inside the project's environment.

# shellcheck source=tools/shell/environment.sh
source "$(dirname -- "${BASH_SOURCE[0]}")/environment.sh"

# configure FOLDER [OPTION...]: options stay set, so tools that share a folder undo nothing.
configure() {
  local folder=$root/$1 option
  local record=$folder/configured-with
  shift
  if [[ -f $record && $(head -n 1 "$record") != "$prefix" ]]; then
    say "The environment has changed, so $folder starts afresh"
    rm -rf "$folder"
  fi
  local missing=()
  for option in "$prefix" "$@"; do
    grep -qsxF -- "$option" "$record" || missing+=("$option")
  done
  [[ ${#missing[@]} -gt 0 || ! -f $folder/build.ninja ]] || return 0

  say "Configuring $folder"
  local log
  if ! log=$(meson setup --reconfigure --clearcache "$folder" "$root" "$@" 2>&1); then
    fail "Meson could not configure the build:"$'\n'"$log"
  fi
  printf '%s\n' "${missing[@]}" >>"$record"
}

# compile FOLDER TARGET...
compile() {
  local folder=$root/$1
  shift
  [[ $(ninja -C "$folder" -n "$@" 2>&1) != *"no work to do"* ]] || return 0
  say "Building in $folder"
  # Ninja's default of two more jobs than cores only slows a compiler down.
  ninja -C "$folder" -j "${OPSMITH_JOBS:-$(nproc)}" "$@" >&2 || fail "the build failed"
}

# build FOLDER [-DOPTION...] TARGET...: also makes that folder's package the one that Python finds.
build() {
  local folder=$1 options=()
  shift
  while [[ $1 == -D* ]]; do
    options+=("$1")
    shift
  done
  lock
  configure "$folder" "${options[@]}" 9>&-
  compile "$folder" "$@" 9>&-
  unlock
  prepend PYTHONPATH : "$root/$folder/python"
}
