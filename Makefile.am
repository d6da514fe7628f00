ACLOCAL_AMFLAGS = -I m4

AM_CPPFLAGS = -I$(srcdir)/src
# Verbs structures are filled with designated initialisers, which zero the rest.
AM_CXXFLAGS = -std=c++20 -pthread -fno-semantic-interposition -fvisibility-inlines-hidden \
  -Wall -Wextra -Wshadow -Wconversion -Wno-missing-field-initializers

include src/sources.am

# Headers are most of the compiler's work, so each of these folders is compiled at once, with its
# subfolders. A hyphen stands for a slash, and a plus joins folders that use the same libraries. The
# longest are first.
units = units/output+result.cpp units/options.cpp units/commands.cpp \
  units/backend-verbs-data_path.cpp units/control+util+run.cpp \
  units/backend-verbs-devices+backend-verbs-setup.cpp units/host+memory+stats.cpp \
  units/backend-frames+engine+packet+workload.cpp
fabric_unit = units/backend-fabric.cpp
xdp_unit = units/backend-verbs-xdp.cpp
$(units) $(fabric_unit) $(xdp_unit) units/unit.cpp: Makefile
	$(AM_V_GEN)$(MKDIR_P) units && folders=`basename $@ .cpp | tr +- '|/'` && \
	  printf '#include "%s"\n' $(core_files) $(unit_test_files) | \
	  $(SED) -n -E "s,\"(src|tests)/(($$folders)/.*\.cpp)\",\"\2\",p" >$@

# One private library, so that the executables stay small.
pkglib_LTLIBRARIES = libperftest-core.la
libperftest_core_la_LIBADD = $(CORE_LIBS)
libperftest_core_la_LDFLAGS = -avoid-version -no-undefined
nodist_libperftest_core_la_SOURCES = $(units)
libperftest_core_la_SOURCES =
if HAVE_FABRIC
nodist_libperftest_core_la_SOURCES += $(fabric_unit)
else
libperftest_core_la_SOURCES += src/backend/fabric/not_built.cpp
endif
if HAVE_XDP
nodist_libperftest_core_la_SOURCES += $(xdp_unit)
else
libperftest_core_la_SOURCES += src/backend/verbs/xdp/not_built.cpp
endif
if HAVE_MLX5
libperftest_core_la_SOURCES += src/backend/verbs/setup/transports/dc.cpp
endif
if HAVE_EFA
libperftest_core_la_SOURCES += src/backend/verbs/setup/transports/srd.cpp
endif

LDADD = libperftest-core.la
tools = \
  ib_send_lat ib_send_bw ib_write_lat ib_write_bw ib_read_lat ib_read_bw ib_atomic_lat ib_atomic_bw \
  raw_ethernet_lat raw_ethernet_bw raw_ethernet_burst_lat raw_ethernet_fs_rate \
  raw_ethernet_send_lat raw_ethernet_send_bw
bin_PROGRAMS = $(tools) perftest
perftest_SOURCES = src/tools/perftest.cpp
if HAVE_MPI
bin_PROGRAMS += perftest-cluster
endif
perftest_cluster_SOURCES = src/tools/perftest_cluster.cpp
perftest_cluster_CPPFLAGS = $(AM_CPPFLAGS) $(MPI_CPPFLAGS)
perftest_cluster_LDADD = $(LDADD) $(MPI_LIBS)
ib_send_lat_SOURCES = src/tools/ib_send_lat.cpp
ib_send_bw_SOURCES = src/tools/ib_send_bw.cpp
ib_write_lat_SOURCES = src/tools/ib_write_lat.cpp
ib_write_bw_SOURCES = src/tools/ib_write_bw.cpp
ib_read_lat_SOURCES = src/tools/ib_read_lat.cpp
ib_read_bw_SOURCES = src/tools/ib_read_bw.cpp
ib_atomic_lat_SOURCES = src/tools/ib_atomic_lat.cpp
ib_atomic_bw_SOURCES = src/tools/ib_atomic_bw.cpp
raw_ethernet_lat_SOURCES = src/tools/raw_ethernet_lat.cpp
raw_ethernet_bw_SOURCES = src/tools/raw_ethernet_bw.cpp
raw_ethernet_burst_lat_SOURCES = src/tools/raw_ethernet_burst_lat.cpp
raw_ethernet_fs_rate_SOURCES = src/tools/raw_ethernet_fs_rate.cpp
raw_ethernet_send_lat_SOURCES = src/tools/raw_ethernet_send_lat.cpp
raw_ethernet_send_bw_SOURCES = src/tools/raw_ethernet_send_bw.cpp

dist_bin_SCRIPTS = src/scripts/run_perftest_loopback src/scripts/run_perftest_multi_devices

# The programs link against the installed library. Naming the target outright would replace
# Automake's rule.
install_programs = install-binPROGRAMS
$(install_programs): install-pkglibLTLIBRARIES

# perftest-cluster for one more MPI, on the same core. Fedora's MPI modules set MPI_SUFFIX and MPI_BIN.
cluster_variant = perftest-cluster$(MPI_SUFFIX)
.PHONY: cluster-variant install-cluster-variant
cluster-variant: libperftest-core.la
	@test -n '$(MPI_SUFFIX)' || { echo 'give MPI_SUFFIX, such as _mpich' >&2; exit 1; }
	$(AM_V_CXX)$${MPICXX:-mpicxx} $(DEFS) $(AM_CPPFLAGS) -DOMPI_SKIP_MPICXX -DMPICH_SKIP_MPICXX $(CPPFLAGS) \
	  $(AM_CXXFLAGS) $(CXXFLAGS) -c -o $(cluster_variant).o $(srcdir)/src/tools/perftest_cluster.cpp
	$(AM_V_CXXLD)$(LIBTOOL) $(AM_V_lt) --tag=CXX --mode=link $${MPICXX:-mpicxx} $(AM_CXXFLAGS) $(CXXFLAGS) \
	  $(LDFLAGS) -o $(cluster_variant) $(cluster_variant).o $(LDADD)
install-cluster-variant: install-pkglibLTLIBRARIES
	$(MKDIR_P) "$(DESTDIR)$${MPI_BIN:-$(bindir)}"
	$(INSTALL_PROGRAM_ENV) $(LIBTOOL) --mode=install $(INSTALL_PROGRAM) $(cluster_variant) \
	  "$(DESTDIR)$${MPI_BIN:-$(bindir)}"

nobase_dist_doc_DATA = README.md CHANGELOG.md CONTRIBUTING.md LICENSE SECURITY.md \
  docs/adapters.md docs/architecture.md docs/cluster.md docs/compatibility.md docs/gpu.md docs/install.md \
  docs/libfabric.md docs/method.md docs/traffic-options.md docs/performance.md docs/protocol.md docs/raw-ethernet.md \
  docs/rate-search.md docs/raw-devices.md docs/steering.md \
  docs/recipes.md docs/report.png docs/result.schema.json docs/results.md docs/serve.md docs/threads-and-load.md \
  docs/suite.md docs/troubleshooting.md docs/verdict.md
EXTRA_DIST = $(core_files) autogen.sh bench/commands.sh bench/ceilings.sh bench/fabric.sh bench/faults.sh bench/frames.sh \
  bench/options.sh bench/provider.sh bench/raw.sh bench/run bench/load.sh debian perftest.rpmlintrc perftest.spec scripts
CLEANFILES = $(units) $(fabric_unit) $(xdp_unit) units/unit.cpp perftest-cluster_*
CONFIGURE_DEPENDENCIES = $(srcdir)/perftest.spec

EXTRA_DIST += src/perftest-serve.service.in
CLEANFILES += perftest-serve.service
if SYSTEMD_UNIT
systemdsystemunit_DATA = perftest-serve.service
endif
perftest-serve.service: src/perftest-serve.service.in Makefile
	$(AM_V_GEN)$(SED) 's,[@]bindir[@],$(bindir),' $(srcdir)/src/perftest-serve.service.in >$@

include man/manuals.am
include tests/tests.am

.PHONY: deb rpm
deb rpm: dist
	$(srcdir)/scripts/make-$@ $(distdir).tar.gz packages

dist-hook:
	@head -n 1 $(srcdir)/debian/changelog | grep -qF '($(VERSION)-' || \
	  { echo 'debian/changelog has no entry for $(VERSION)' >&2; exit 1; }

distclean-local:
	rm -rf packages
