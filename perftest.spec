Name:           perftest-ng
Version:        0.1.0
Release:        1%{?dist}
Summary:        RDMA and raw Ethernet benchmarks that stand in for perftest

License:        BSD-2-Clause
# The project has no public home yet. make dist writes the tarball.
URL:            https://perftest-ng.invalid/
Source0:        %{url}%{name}-%{version}.tar.gz

ExcludeArch:    %{ix86} %{arm}

BuildRequires:  bats
BuildRequires:  boost-devel
BuildRequires:  fmt-devel
BuildRequires:  gcc-c++
BuildRequires:  gmock-devel
BuildRequires:  hwloc-devel
BuildRequires:  jq
BuildRequires:  json-devel
BuildRequires:  make
BuildRequires:  rdma-core-devel
BuildRequires:  systemd-rpm-macros

# perftest's versions are dates, and this stands in for that of April 2026 and those before it.
Provides:       perftest = 26.05
Conflicts:      perftest
Obsoletes:      perftest < 26.05

# For a build where systemd's macros are absent.
%{!?_unitdir:%global _unitdir /usr/lib/systemd/system}

# The core library is private.
%global __provides_exclude_from ^%{_libdir}/%{name}/.*$
%global __requires_exclude ^libperftest-core\\.so.*$

%description
Latency and bandwidth benchmarks for InfiniBand, RoCE, iWARP and raw Ethernet,
with the programs, options, tables and wire protocol of perftest. They report
the true maximum and deviation, count loss, and end when the peer or the path
dies. A built-in device lets them be tried with no adapter.

%prep
%autosetup

%build
%configure --enable-tests --with-mlx5 --with-efa --disable-silent-rules \
  --docdir=%{_docdir}/%{name} --with-systemdsystemunitdir=%{_unitdir}
%make_build

%install
%make_install
rm %{buildroot}%{_libdir}/%{name}/*.la %{buildroot}%{_docdir}/%{name}/LICENSE

%check
%make_build check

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
%{_mandir}/man1/raw_ethernet_*.1*
%{_mandir}/man1/run_perftest_*.1*
%{_datadir}/bash-completion/
%{_datadir}/zsh/
%{_unitdir}/perftest-serve.service

%changelog
* Tue Dec 29 2026 The perftest-ng authors <maintainers@perftest-ng.invalid> - 0.1.0-1
- First release
