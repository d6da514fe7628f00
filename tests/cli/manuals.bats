#!/usr/bin/env bats
# shellcheck disable=SC2154
# The manual pages and the completions, as installed or as built, and the systemd unit.
load support
load ../support/network.bash

written() { find "$TOOLS/man" "$TOOLS/completions" "$TOOLS/../share" -name "$1" -type f ! -path "*/templates/*" -print -quit 2>/dev/null; }
every_tool=(ib_{send,write,read,atomic}_{lat,bw} raw_ethernet_{lat,bw,send_lat,send_bw,burst_lat,fs_rate})
options_in_help() { "$@" --help | sed -nE 's/^  (-., |    )(--[^ =]+).*/\2/p' | sort; }

# completed WORD...: what bash offers for the last.
completed() {
  bash -c 'source "$1"; COMP_WORDS=("${@:2}") COMP_CWORD=$(($# - 2)); _perftest; printf "%s\n" "${COMPREPLY[@]}"' \
    - "$(written perftest)" "$@"
}

@test "each page has the options of its tool's help, and no others" {
  for tool in "${every_tool[@]}"; do
    diff <(options_in_help "$tool") \
      <(sed -n '/^\.SH OPTIONS/,/^\.SH CONDITIONS/s/\\-/-/gp' "$(written "$tool.1")" |
        sed -nE 's/^(\\fB-.\\fR, )?\\fB(--[^\\]+).*/\2/p' | sort)
    grep -q "^.BR $tool (1)" "$(written perftest.1)"
  done
}

@test "the server's help offers nothing that the tools' help lacks" {
  diff <(options_in_help perftest serve | grep use_) <(options_in_help ib_write_bw | grep -E 'use_(cuda|rocm|data)')
  if ! ib_write_bw --help | grep -q use_data_direct; then
    run -1 perftest serve --use_data_direct
    [[ $output == *'needs a libmlx5'* ]]
  fi
}

@test "mandoc finds nothing in any page" {
  command -v mandoc || skip "mandoc is not installed"
  run mandoc -Tlint "$(dirname "$(written perftest.1)")"/*.1
  [[ -z $output ]]
}

# section TOOL TITLE: prints that section of the tool's page, with continued lines joined.
section() {
  sed -n "/^\.SH $2/,/^\.SH /p" "$(written "$1.1")" |
    sed -e '/\\e$/{N;s/\\e\n *//}' -e 's/\\-/-/g' -e "s/\\\\(aq/'/g"
}

# run_examples TOOL...: those that need an adapter or a second host are only checked, by --dry-run.
run_examples() {
  local tool example examples
  for tool; do
    mapfile -t examples < <(section "$tool" EXAMPLES | grep "^$tool ")
    ((${#examples[@]} >= 3))
    rm -f result.json
    for example in "${examples[@]}"; do
      [[ $example == *--loopback* ]] || example="${example/node1/127.0.0.1} --dry-run"
      echo "$example"
      timeout 60 bash -c "${example/-D 2/-D 0.2}" >client/out
    done
    holds result.json '.status == "complete"'
  done
}

@test "the examples in the verbs tools' pages run" {
  run_examples "${all_tools[@]}"
}

@test "the examples in the raw Ethernet tools' pages run" {
  new_namespace || skip "this needs user namespaces and iproute2"
  helpers+=("$holder")
  run_examples raw_ethernet_{lat,bw,send_lat,send_bw,burst_lat,fs_rate}
}

@test "each page gives the grammar of --require, and the tools take its conditions" {
  for tool in "${every_tool[@]}" perftest; do section "$tool" CONDITIONS | grep -q 'The comparison is'; done
  for condition in 'p99.9<5us' 'P99_9 == 1 ms' {min,median,max,mean,stdev}'<1s' t_{min,typical,max,avg,stdev}'<1usec'; do
    section ib_send_lat CONDITIONS | grep -qiw "${condition%%[ <]*}"
    ib_send_lat -d soft0 --loopback --require "$condition" --dry-run >client/out
  done
  for condition in {bandwidth,peak}'>=1'{Mbit/s,Gbit/s,MiB/s,GiB/s,G,Gb/sec,M,MiB/sec} \
    {rate,msgrate,tps,achieved}'>1'{Mpps,/s} {messages,iterations}'>1' {lost,cpu_util}'<=1'{,%}; do
    section ib_send_bw CONDITIONS | grep -qw "${condition%%[<>]*}"
    ib_send_bw -d soft0 --loopback -D 2 --cpu_util --require "$condition" --dry-run >client/out
  done
}

@test "bash completes options, choices, devices and files" {
  for tool in "${every_tool[@]}"; do diff <(options_in_help "$tool") <(completed "$tool" -- | sort); done
  [[ $(completed ib_write_bw --format '' | xargs) == 'table json csv' ]]
  [[ $(completed ib_write_bw --format = j) == json ]]
  [[ $(completed /usr/bin/ib_write_bw -d so) == soft0 ]]
  completed raw_ethernet_bw -d '' | grep -qx lo
  [[ $(completed ib_write_bw --save cli) == client ]]
  [[ -z $(completed ib_write_bw -s '') ]]
  [[ $(completed perftest se) == serve ]]
  diff <(options_in_help perftest serve) <(completed perftest serve -- | sort)
}

@test "zsh completes options and devices" {
  command -v zsh || skip "zsh is not installed"
  cat >typist <<'END'
zmodload zsh/zpty
zpty shell zsh -fi
zpty -w shell "fpath=($1 \$fpath); autoload -U compinit; compinit -uD; ib_write_bw() { print -r -- \$@ >typed; print fin\${:-}ished }"
zpty -w shell $'ib_write_bw --loopb\t-d sof\t--form\tjs\t'
zpty -r shell output '*finished*'
END
  timeout 60 zsh -f typist "$(dirname "$(written _perftest)")"
  [[ $(<typed) == '--loopback -d soft0 --format=json' ]]
}

# A unit can be verified only if its program exists.
write_unit() { sed "s,@bindir@,$TOOLS," "$BATS_TEST_DIRNAME/../../src/perftest-serve.service.in" >perftest-serve.service; }

# unit_allows GROUP: a name in /proc/devices, which systemd matches as a pattern.
unit_allows() {
  local pattern
  while read -r pattern; do
    # shellcheck disable=SC2053
    [[ $1 != $pattern ]] || return 0
  done < <(sed -n 's/^DeviceAllow=char-\(.*\) rw$/\1/p' perftest-serve.service)
  false
}

@test "systemd finds nothing wrong in the unit" {
  command -v systemd-analyze || skip "systemd is not installed"
  write_unit
  run -0 systemd-analyze verify --man=no ./perftest-serve.service
  # An unknown setting is only a warning.
  [[ $output != *perftest-serve* ]]
}

@test "the unit may open adapters and GPUs, and no other device" {
  write_unit
  grep -qx DevicePolicy=closed perftest-serve.service
  grep -qx SupplementaryGroups=render perftest-serve.service
  for group in infiniband_verbs nvidia nvidia-frontend nvidia-uvm kfd drm; do unit_allows "$group"; done
  for group in infiniband_mad nvidia-nvswitch nvidia-caps misc mem; do run ! unit_allows "$group"; done
}
