Name:           perftest-ng
Version:        0.1.0
Release:        1%{?dist}
Summary:        RDMA and raw Ethernet benchmarks that stand in for perftest

License:        BSD-2-Clause
# The project has no public home yet. make dist writes the tarball.
URL:            https://perftest-ng.invalid/
Source0:        %{url}%{name}-%{version}.tar.gz

ExcludeArch:    %{ix86} %{arm}

# On RHEL 9, EPEL has bats, fmt-devel, gmock-devel and json-devel. EPEL itself needs CRB.
BuildRequires:  bats >= 1.7
BuildRequires:  boost-devel
BuildRequires:  fmt-devel
BuildRequires:  gcc-c++
BuildRequires:  gmock-devel
BuildRequires:  hwloc-devel
BuildRequires:  pkgconfig(libnl-route-3.0)
BuildRequires:  jq
BuildRequires:  json-devel
BuildRequires:  libbpf-devel
BuildRequires:  libfabric-devel
BuildRequires:  libxdp-devel
BuildRequires:  make
BuildRequires:  mpich-devel
BuildRequires:  openmpi-devel
BuildRequires:  perl-interpreter
BuildRequires:  perl(IO::Socket)
BuildRequires:  procps-ng
BuildRequires:  rdma-core-devel
BuildRequires:  systemd-rpm-macros

# It is loaded only when a device names it.
Recommends:     libfabric%{?_isa}

# Only the user may replace perftest. With Obsoletes an ordinary upgrade would, and with a version
# above the distribution's, dnf would prefer us for any package that requires perftest.
Provides:       perftest
Conflicts:      perftest

# For a build where systemd's macros are absent.
%{!?_unitdir:%global _unitdir /usr/lib/systemd/system}

# The core library is private.
%global __provides_exclude_from ^%{_libdir}/%{name}/.*$
%global __requires_exclude ^libperftest-core\\.so.*$

%description
Latency and bandwidth benchmarks for InfiniBand, RoCE, iWARP and raw Ethernet,
with the programs, options, tables and wire protocol of perftest. They report
the true maximum and deviation, count loss, and end when the peer or the path
dies. They also run over libfabric. A built-in device lets them be tried with
no adapter.

%package cluster-openmpi
Summary:        Find the bad adapters and paths of an RDMA fabric under Open MPI
Requires:       %{name}%{?_isa} = %{version}-%{release}
Requires:       openmpi%{?_isa}

%description cluster-openmpi
Adds "perftest cluster" to perftest-ng once the module of Open MPI is loaded.
It runs a benchmark between every pair of adapters, retests the suspects, and
names the bad endpoints and paths.

%package cluster-mpich
Summary:        Find the bad adapters and paths of an RDMA fabric under MPICH
Requires:       %{name}%{?_isa} = %{version}-%{release}
Requires:       mpich%{?_isa}

%description cluster-mpich
Adds "perftest cluster" to perftest-ng once the module of MPICH is loaded.
It runs a benchmark between every pair of adapters, retests the suspects, and
names the bad endpoints and paths.

%prep
%autosetup

%build
%configure --enable-tests --with-mlx5 --with-efa --with-xdp --without-mpi --disable-silent-rules \
  --docdir=%{_docdir}/%{name} --with-systemdsystemunitdir=%{_unitdir}
%make_build

# Only one small program links MPI, so only that is built under each module.
%{_openmpi_load}
%make_build cluster-variant
%{_openmpi_unload}
%{_mpich_load}
%make_build cluster-variant
%{_mpich_unload}

%install
%make_install
%{_openmpi_load}
%make_build install-cluster-variant DESTDIR=%{buildroot}
%{_openmpi_unload}
%{_mpich_load}
%make_build install-cluster-variant DESTDIR=%{buildroot}
%{_mpich_unload}
# Second names of one program, which would otherwise share a build ID.
for metric in bw lat; do
  ln -sf raw_ethernet_$metric %{buildroot}%{_bindir}/raw_ethernet_send_$metric
done
ln -s perftest.1 %{buildroot}%{_mandir}/man1/perftest-cluster.1
rm %{buildroot}%{_libdir}/%{name}/*.la %{buildroot}%{_docdir}/%{name}/LICENSE

%check
%{_openmpi_load}
%make_build check
%{_openmpi_unload}

%if %{defined systemd_post}
%post
%systemd_post perftest-serve.service

%preun
%systemd_preun perftest-serve.service

%postun
%systemd_postun_with_restart perftest-serve.service
%endif

%files
%license LICENSE
%doc %{_docdir}/%{name}/
%{_bindir}/ib_*
%{_bindir}/perftest
%{_bindir}/raw_ethernet_*
%{_bindir}/run_perftest_*
%{_libdir}/%{name}/
%{_mandir}/man1/ib_*.1*
%{_mandir}/man1/perftest.1*
%{_mandir}/man1/perftest-cluster.1*
%{_mandir}/man1/raw_ethernet_*.1*
%{_mandir}/man1/run_perftest_*.1*
%{_datadir}/bash-completion/
%{_datadir}/zsh/
%{_unitdir}/perftest-serve.service

%files cluster-openmpi
%{_libdir}/openmpi/bin/perftest-cluster_openmpi

%files cluster-mpich
%{_libdir}/mpich/bin/perftest-cluster_mpich

%changelog
* Tue Dec 29 2026 The perftest-ng authors <maintainers@perftest-ng.invalid> - 0.1.0-1
- First release
