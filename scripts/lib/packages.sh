# shellcheck shell=bash
# Installs what a script needs: with apt or dnf, as root or through sudo.

# Each entry is "Debian's name:Fedora's name". The second is empty where Fedora has none.
packages_for() {
  case $1 in
    build)
      echo autoconf:autoconf automake:automake libtool:libtool make:make g++:gcc-c++ \
        libibverbs-dev:rdma-core-devel ibverbs-providers:libibverbs libhwloc-dev:hwloc-devel \
        libnl-route-3-dev:libnl3-devel pkgconf:pkgconf-pkg-config \
        librdmacm-dev:rdma-core-devel libibumad-dev:rdma-core-devel \
        libboost-program-options-dev:boost-devel libfmt-dev:fmt-devel nlohmann-json3-dev:json-devel \
        libfabric-dev:libfabric-devel
      ;;
    optional)
      echo libxdp-dev:libxdp-devel libbpf-dev:libbpf-devel
      ;;
    test)
      echo libgmock-dev:gmock-devel librapidcheck-dev: bats:bats jq:jq \
        perftest:perftest iproute2:iproute iproute2:iproute-tc ethtool:ethtool nftables:nftables tshark:wireshark-cli socat:socat time:time \
        opensm:opensm ibsim-utils:ibsim infiniband-diags:infiniband-diags zsh:zsh \
        mandoc:mandoc procps:procps-ng pocl-opencl-icd:pocl ocl-icd-libopencl1:ocl-icd \
        libhwloc-plugins:hwloc-plugins libopenmpi-dev:openmpi-devel openmpi-bin:openmpi \
        perl-base:perl-interpreter perl-base:perl-IO systemd:systemd \
        chromium:chromium python3-jsonschema:python3-jsonschema python3-junitparser:python3-junitparser
      ;;
    bench)
      echo perftest:perftest valgrind:valgrind ucx-utils:ucx time:time jq:jq iproute2:iproute \
        libfabric-bin:libfabric sockperf:sockperf netsniff-ng:netsniff-ng libopenmpi-dev:openmpi-devel openmpi-bin:openmpi
      ;;
    lint)
      echo clang-format-22:clang-tools-extra clang-tidy-22:clang-tools-extra \
        shellcheck:ShellCheck ccache:ccache git:git valgrind:valgrind
      ;;
    release)
      echo debhelper: fakeroot: lintian: autopkgtest: mmdebstrap: rpm: rpmlint: cpio: clang: \
        libclang-rt-dev: qemu-user: g++-aarch64-linux-gnu: opencl-c-headers: libmpich-dev: mpich:
      ;;
  esac
}

as_root() {
  if ((EUID == 0)); then "$@"; else sudo "$@"; fi
}

is_installed() {
  case $1 in
    apt) [[ $(dpkg-query -W -f='${db:Status-Status}' "$2" 2>/dev/null) == installed* ]] ;;
    dnf) rpm -q --whatprovides "$2" >/dev/null 2>&1 ;;
    *) false ;;
  esac
}

# is_offered MANAGER NAME. To apt, a name that another package only provides has no candidate.
is_offered() {
  case $1 in
    apt) [[ $(LC_ALL=C apt-cache policy "$2") == *'Candidate: '[0-9]* ]] ;;
    dnf) [[ -n $(as_root dnf -q -y repoquery --whatprovides "$2") ]] ;;
  esac
}

explain_epel() {
  cat >&2 <<'END'
RHEL and its rebuilds need the repositories CRB and EPEL. On AlmaLinux, Rocky Linux or CentOS Stream:
  sudo dnf install epel-release && sudo crb enable
docs/install.md has the commands for RHEL itself.
END
}

# The tests also run on a release of libfabric from 2.0 on. Without micromamba, those skip.
export NEWER_FABRIC=${NEWER_FABRIC:-$PWD/build/libfabric2/lib}
install_newer_fabric() {
  [[ -e $NEWER_FABRIC/libfabric.so.1 ]] || ! command -v micromamba >/dev/null ||
    micromamba create -y -q -p "${NEWER_FABRIC%/lib}" -c conda-forge 'libfabric1>=2'
}

# install_packages SET...: a package that this system does not offer is an error only in the set
# "build". Without one of the others, the tests that need it skip.
install_packages() {
  local manager=none set entry name missing=() offered=() needed=' '
  if command -v apt-get >/dev/null; then
    manager=apt
  elif command -v dnf >/dev/null; then
    manager=dnf
  fi
  for set; do
    for entry in $(packages_for "$set"); do
      if [[ $manager == dnf ]]; then name=${entry#*:}; else name=${entry%:*}; fi
      [[ -z $name ]] || is_installed "$manager" "$name" || missing+=("$name")
      [[ $set != build ]] || needed+="$name "
    done
  done
  ((${#missing[@]} > 0)) || return 0

  if [[ $manager == none ]]; then
    echo "There is no apt or dnf here. This needs what Debian calls: ${missing[*]}"
    return 0
  fi
  # One broken source should not stop an install from the others.
  [[ $manager != apt ]] || as_root apt-get -qq update || true
  for name in "${missing[@]}"; do
    if is_offered "$manager" "$name"; then
      offered+=("$name")
    elif [[ $needed == *" $name "* ]]; then
      echo "The build needs $name, which $manager does not offer here." >&2
      [[ $manager != dnf ]] || explain_epel
      return 1
    else
      echo "Going on without $name, which $manager does not offer here."
    fi
  done
  ((${#offered[@]} > 0)) || return 0

  echo "Installing with $manager: ${offered[*]}"
  if [[ $manager == dnf ]]; then
    as_root dnf -q -y install "${offered[@]}"
  else
    as_root env DEBIAN_FRONTEND=noninteractive \
      apt-get -qq install --no-install-recommends "${offered[@]}" >/dev/null
  fi
}
