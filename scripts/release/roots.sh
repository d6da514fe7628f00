# shellcheck shell=bash disable=SC2154
# Minimal Debian roots, for release-check.

debian_suite() { sed -n 's/^VERSION_CODENAME=//p' /etc/os-release; }

# new_root NAME [PACKAGE...]: with this machine's sources of Debian's packages.
new_root() {
  mmdebstrap --variant=apt --include="mount ${*:2}" "$(debian_suite)" "$work/$1"
  cp /etc/{hosts,resolv.conf} "$work/$1/etc"
}

# in_root NAME SHELL-COMMANDS. Not chroot, under which no user namespace can be made.
in_root() {
  # shellcheck disable=SC2016
  unshare --mount sh -ec 'mount --bind "$1" "$1" && cd "$1"
    for folder in proc sys dev; do mount --rbind "/$folder" "$folder"; done
    pivot_root . mnt && cd / && umount --lazy /mnt
    exec env -i PATH=/usr/sbin:/usr/bin HOME=/root LANG=C.UTF-8 DEBIAN_FRONTEND=noninteractive \
      bash -eo pipefail -c "$2"' - "$work/$1" "$2"
}

readme_commands_pass() {
  new_root readme git
  git clone "file://$top" "$work/readme/root/clone"
  SECONDS=0
  in_root readme /root/clone/scripts/demo
  echo "# figure: scripts/demo took $SECONDS s"
  in_root readme /root/clone/scripts/test
}
check_readme() { step "the README's two commands, in a root with only git" readme_commands_pass; }
