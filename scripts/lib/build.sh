# shellcheck shell=bash
# Builds under build/, from the top of the checkout.

# build NAME PREFIX [CONFIGURE-ARGUMENT...]: compiles in build/NAME and installs under PREFIX.
# $TARGETS names more to make, which then share the cores with the rest.
build() {
  local folder=build/$1 prefix=$PWD/$2
  shift 2
  # Line tables are enough for a backtrace, and full debugging data costs a third of the build.
  local arguments=(--quiet "--prefix=$prefix" "--libdir=$prefix/lib" "CXXFLAGS=${CXXFLAGS:--O2 -g1}" "$@")
  if command -v ccache >/dev/null; then arguments+=("CXX=ccache ${CXX:-g++}"); fi

  mkdir -p "$folder"
  echo "Building in $folder"
  [[ -x configure ]] || logged "$folder/autogen.log" ./autogen.sh || return
  if [[ ! -f $folder/Makefile || $(cat "$folder/arguments" 2>/dev/null) != "${arguments[*]}" ]]; then
    (cd "$folder" && ../../configure "${arguments[@]}") || return
    echo "${arguments[*]}" >"$folder/arguments"
  fi
  # The unit tests are the longest to compile, so they must not start last.
  # shellcheck disable=SC2086
  make_in "$folder" ${TARGETS:-} all && make_in "$folder" install
}

# A -Werror build under ASan and UBSan, in build/sanitised.
build_sanitised() {
  local flags='-Og -g1 -Werror -fsanitize=address,undefined -fno-sanitize-recover=all'
  TARGETS=test-programs build sanitised build/sanitised/installed --enable-tests \
    "CXXFLAGS=$flags -D_GLIBCXX_ASSERTIONS" 'CFLAGS=-O2 -Werror'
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
