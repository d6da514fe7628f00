# shellcheck shell=bash
# Command lines that perftest's users have published, from tests/samples/command-lines.txt.

# All but the last two groups, which need special builds or are wrong.
published_lines() {
  sed '/^# Accepted by perftest 6.29 only/,$d; /^#/d' "$(dirname "${BASH_SOURCE[0]}")/../samples/command-lines.txt"
}

# What a line needs in order to run: hardware, a kernel device, or nothing.
needs() {
  case "$1 " in
    *' --use_cuda'* | *' -c SRD '* | *' -c XRC '*) echo hardware ;;
    *' -R '* | *' -z '* | *' -zR '* | *' --rdma_cm '* | *' -g '* | *' --use_hugepages '*) echo kernel ;;
    *) echo nothing ;;
  esac
}

# shortened 'LINE': without its device and host, and with options after it that overrule its length.
shortened() {
  local line=" $1 " more=()
  line=${line// HOST / } line=${line// -d DEV / } line=${line// --ib-dev DEV / }
  case $line in
    *' --run_infinitely '*) more+=(-D 1) ;;
    *' -D '* | *' --duration'*) more+=(-D 1 -f 0) ;;
    *' -l '*) ;;
    *) more+=(-n 5) ;;
  esac
  if [[ $line =~ \ -q\ [0-9]{3} ]]; then more+=(-q 8); fi
  echo "$line ${more[*]}"
}
