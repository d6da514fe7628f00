# shellcheck shell=bash disable=SC2034,SC2154
# For the tests over libfabric. $NEWER_FABRIC is the folder of a release from 2.0 on.
load support

strict_fabric=${NULLVERBS%/*}/../strict/.libs

setup() {
  enter_folders
  [[ -e $strict_fabric/libfabric.so.1 ]] || skip "this build has no libfabric back end"
  launcher=()
  own_libraries=${LD_LIBRARY_PATH:-}
  # Some providers free little at exit.
  export LSAN_OPTIONS=detect_leaks=0
}

# use_library installed|newer|strict
use_library() {
  local folder=''
  [[ $1 != strict ]] || folder=$strict_fabric
  if [[ $1 == newer ]]; then
    folder=${NEWER_FABRIC:-/nonexistent}
    [[ -e $folder/libfabric.so.1 ]] || skip "this needs libfabric 2, which scripts/test installs with micromamba"
  fi
  export LD_LIBRARY_PATH=$folder${folder:+${own_libraries:+:}}$own_libraries
}

# over PROVIDER 'LINE' [JQ-CONDITION]: a good run with both ends here.
over() {
  local line
  read -ra line <<<"$2"
  echo "$1: $2"
  timeout 60 "${launcher[@]}" "${line[@]}" -d "ofi:$1" --loopback --format json >client/out 2>client/err
  holds client/out ".status == \"complete\" and .device_kind == \"libfabric\" and (${3:-true})"
}

# fails_over PROVIDER 'LINE' TEXT
fails_over() {
  local line
  read -ra line <<<"$2"
  run -1 timeout 60 "${launcher[@]}" "${line[@]}" -d "ofi:$1" --loopback
  echo "$1: $2: $output"
  [[ $output == *"$3"* ]]
}

# verifies_every_tool PROVIDER [VERB...]: the tools of those verbs, which it lacks, must be refused.
verifies_every_tool() {
  local tool verb
  for tool in "${all_tools[@]}"; do
    verb=$(cut -d_ -f2 <<<"$tool")
    if [[ ${*:2} == *$verb* ]]; then
      fails_over "$1" "$tool --verify" "lack FI_$([[ $verb == atomic ]] && echo ATOMIC || echo RMA)"
    else
      over "$1" "$tool --verify -n 20 $([[ $verb == atomic ]] || echo -s 1027)" \
        ".libfabric.provider == \"$1\" and .plan.workload.verify and (.results[0] | .messages == 20 and .lost == 0)"
    fi
  done
}
