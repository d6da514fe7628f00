# shellcheck shell=bash
# Builds under build/, from the top of the checkout.

# build NAME PREFIX [CONFIGURE-ARGUMENT...]: compiles in build/NAME and installs under PREFIX.
build() {
  local folder=build/$1 prefix=$PWD/$2
  shift 2
  local arguments=(--quiet "--prefix=$prefix" "--libdir=$prefix/lib" "$@")
  if command -v ccache >/dev/null; then arguments+=("CXX=ccache ${CXX:-g++}"); fi

  mkdir -p "$folder"
  echo "Building in $folder"
  [[ -x configure ]] || logged "$folder/autogen.log" ./autogen.sh || return
  if [[ ! -f $folder/Makefile || $(cat "$folder/arguments" 2>/dev/null) != "${arguments[*]}" ]]; then
    (cd "$folder" && ../../configure "${arguments[@]}") || return
    echo "${arguments[*]}" >"$folder/arguments"
  fi
  make_in "$folder" install
}

# make_in FOLDER TARGET...
make_in() {
  logged "$1/make.log" make -C "$1" -j"$(nproc)" "${@:2}"
}

# logged FILE COMMAND...: shows the output only if the command fails.
logged() {
  "${@:2}" >"$1" 2>&1 || {
    tail -n 60 "$1" >&2
    return 1
  }
}
