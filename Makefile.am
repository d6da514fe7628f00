ACLOCAL_AMFLAGS = -I m4

AM_CPPFLAGS = -I$(srcdir)/src
# Verbs structures are filled with designated initialisers, which zero the rest.
AM_CXXFLAGS = -std=c++20 -pthread -fno-semantic-interposition -fvisibility-inlines-hidden \
  -Wall -Wextra -Wshadow -Wconversion -Wno-missing-field-initializers

# One private library, so that the executables stay small.
pkglib_LTLIBRARIES = libperftest-core.la
libperftest_core_la_LIBADD = $(CORE_LIBS)
libperftest_core_la_LDFLAGS = -avoid-version -no-undefined
libperftest_core_la_SOURCES = \
  src/base/descriptor.cpp \
  src/base/descriptor.h \
  src/base/error.cpp \
  src/base/error.h \
  src/base/mapping.cpp \
  src/base/mapping.h \
  src/base/output_file.cpp \
  src/base/output_file.h \
  src/base/pulse.h \
  src/base/stop.cpp \
  src/base/stop.h \
  src/base/text.cpp \
  src/base/text.h \
  src/base/units.cpp \
  src/base/units.h \
  src/commands/loopback.cpp \
  src/commands/loopback.h \
  src/commands/meeting.cpp \
  src/commands/meeting.h \
  src/commands/printer.cpp \
  src/commands/printer.h \
  src/commands/test_command.cpp \
  src/commands/test_command.h \
  src/control/byte_order.h \
  src/control/channel.cpp \
  src/control/channel.h \
  src/control/cm_link.cpp \
  src/control/cm_link.h \
  src/control/cm_meeting.cpp \
  src/control/cm_meeting.h \
  src/control/dialect.cpp \
  src/control/dialect.h \
  src/control/mailroom.cpp \
  src/control/mailroom.h \
  src/control/messages.cpp \
  src/control/messages.h \
  src/control/native_dialect.cpp \
  src/control/perftest_dialect.cpp \
  src/control/perftest_wire.cpp \
  src/control/perftest_wire.h \
  src/control/silent_dialect.cpp \
  src/control/tcp.cpp \
  src/control/tcp.h \
  src/devices/device.h \
  src/devices/open.cpp \
  src/devices/open.h \
  src/devices/packet/data_path.cpp \
  src/devices/packet/data_path.h \
  src/devices/packet/fifo.h \
  src/devices/packet/packet_device.cpp \
  src/devices/packet/packet_device.h \
  src/devices/packet/rule_table.cpp \
  src/devices/packet/rule_table.h \
  src/devices/packet/sockets.cpp \
  src/devices/packet/sockets.h \
  src/devices/quirks.cpp \
  src/devices/quirks.h \
  src/devices/raw_port.cpp \
  src/devices/raw_port.h \
  src/devices/shm/access.h \
  src/devices/shm/completion_ring.cpp \
  src/devices/shm/completion_ring.h \
  src/devices/shm/copy_agent.cpp \
  src/devices/shm/copy_agent.h \
  src/devices/shm/directory.h \
  src/devices/shm/engine.cpp \
  src/devices/shm/engine.h \
  src/devices/shm/objects.cpp \
  src/devices/shm/objects.h \
  src/devices/shm/peer.cpp \
  src/devices/shm/peer.h \
  src/devices/shm/posting.cpp \
  src/devices/shm/queue_pair.cpp \
  src/devices/shm/queue_pair.h \
  src/devices/shm/receive_ring.h \
  src/devices/shm/segment.cpp \
  src/devices/shm/segment.h \
  src/devices/shm/send_queue.cpp \
  src/devices/shm/send_queue.h \
  src/devices/shm/soft_device.cpp \
  src/devices/shm/soft_device.h \
  src/devices/shm/transmitter.cpp \
  src/devices/shm/transmitter.h \
  src/devices/system/cm.cpp \
  src/devices/system/cm.h \
  src/devices/system/system_device.cpp \
  src/devices/system/system_device.h \
  src/ethernet/address.cpp \
  src/ethernet/address.h \
  src/ethernet/bytes.h \
  src/ethernet/checksum.h \
  src/ethernet/dissection.cpp \
  src/ethernet/dissection.h \
  src/ethernet/framer.cpp \
  src/ethernet/framer.h \
  src/ethernet/headers.h \
  src/ethernet/inspector.cpp \
  src/ethernet/inspector.h \
  src/ethernet/ledger.h \
  src/ethernet/reception.cpp \
  src/ethernet/reception.h \
  src/ethernet/rotation.h \
  src/ethernet/rule.cpp \
  src/ethernet/rule.h \
  src/ethernet/tag.cpp \
  src/ethernet/tag.h \
  src/host/counters.cpp \
  src/host/counters.h \
  src/host/interface.cpp \
  src/host/interface.h \
  src/host/machine.cpp \
  src/host/machine.h \
  src/host/placement.cpp \
  src/host/placement.h \
  src/host/private_network.cpp \
  src/host/private_network.h \
  src/host/socket_address.cpp \
  src/host/socket_address.h \
  src/loops/arrival_meter.h \
  src/loops/bandwidth.cpp \
  src/loops/credits.h \
  src/loops/exchanges.h \
  src/loops/faults.cpp \
  src/loops/faults.h \
  src/loops/idle.cpp \
  src/loops/idle.h \
  src/loops/latency.cpp \
  src/loops/latency_loop.h \
  src/loops/pacer.h \
  src/loops/posters.h \
  src/loops/pump.h \
  src/loops/raw/bursts.cpp \
  src/loops/raw/contact.cpp \
  src/loops/raw/contact.h \
  src/loops/raw/frame_receiver.cpp \
  src/loops/raw/frame_receiver.h \
  src/loops/raw/frame_sender.cpp \
  src/loops/raw/frame_sender.h \
  src/loops/raw/frame_stream.cpp \
  src/loops/raw/inbox.cpp \
  src/loops/raw/inbox.h \
  src/loops/raw/outbox.cpp \
  src/loops/raw/outbox.h \
  src/loops/raw/ping_pong.cpp \
  src/loops/raw/pinger.cpp \
  src/loops/raw/pinger.h \
  src/loops/raw/request_book.cpp \
  src/loops/raw/request_book.h \
  src/loops/raw/responder.cpp \
  src/loops/raw/responder.h \
  src/loops/raw/rule_creation.cpp \
  src/loops/raw/wire.cpp \
  src/loops/raw/wire.h \
  src/loops/receiver.cpp \
  src/loops/receiver.h \
  src/loops/receives.cpp \
  src/loops/receives.h \
  src/loops/sender.cpp \
  src/loops/sender.h \
  src/loops/traffic.h \
  src/measure/bandwidth_row.cpp \
  src/measure/bandwidth_row.h \
  src/measure/clock.cpp \
  src/measure/clock.h \
  src/measure/distribution.cpp \
  src/measure/distribution.h \
  src/measure/flow_histograms.cpp \
  src/measure/flow_histograms.h \
  src/measure/flows.cpp \
  src/measure/flows.h \
  src/measure/histogram.cpp \
  src/measure/histogram.h \
  src/measure/peak.cpp \
  src/measure/peak.h \
  src/measure/rate_meter.cpp \
  src/measure/rate_meter.h \
  src/measure/result.h \
  src/measure/samples.h \
  src/measure/ticks.h \
  src/memory/buffer.h \
  src/memory/host_buffer.cpp \
  src/memory/payload.cpp \
  src/memory/payload.h \
  src/parameters/capabilities.h \
  src/parameters/command_line.cpp \
  src/parameters/command_line.h \
  src/parameters/defaults.h \
  src/parameters/help.cpp \
  src/parameters/help.h \
  src/parameters/limits.cpp \
  src/parameters/limits.h \
  src/parameters/machine_options.cpp \
  src/parameters/machine_options.h \
  src/parameters/machine_refusals.cpp \
  src/parameters/machine_refusals.h \
  src/parameters/memory_plan.cpp \
  src/parameters/memory_plan.h \
  src/parameters/offer.cpp \
  src/parameters/offer.h \
  src/parameters/options.cpp \
  src/parameters/options.h \
  src/parameters/pace.cpp \
  src/parameters/pace.h \
  src/parameters/perftest_names.cpp \
  src/parameters/perftest_names.h \
  src/parameters/plan.cpp \
  src/parameters/plan.h \
  src/parameters/queue_plan.cpp \
  src/parameters/queue_plan.h \
  src/parameters/raw_headers.cpp \
  src/parameters/raw_headers.h \
  src/parameters/raw_options.cpp \
  src/parameters/raw_options.h \
  src/parameters/raw_plan.cpp \
  src/parameters/raw_plan.h \
  src/parameters/raw_refusals.cpp \
  src/parameters/raw_refusals.h \
  src/parameters/raw_request.h \
  src/parameters/refusals.cpp \
  src/parameters/refusals.h \
  src/parameters/request.h \
  src/parameters/test.h \
  src/parameters/tool_sets.h \
  src/parameters/value.cpp \
  src/parameters/value.h \
  src/parameters/workload_plan.cpp \
  src/parameters/workload_plan.h \
  src/report/boxes.cpp \
  src/report/boxes.h \
  src/report/csv.cpp \
  src/report/csv.h \
  src/report/details.cpp \
  src/report/details.h \
  src/report/document.cpp \
  src/report/document.h \
  src/report/figures.cpp \
  src/report/figures.h \
  src/report/flow_text.cpp \
  src/report/flow_text.h \
  src/report/json.h \
  src/report/perftest_json.cpp \
  src/report/perftest_json.h \
  src/report/plan_json.cpp \
  src/report/record.h \
  src/report/row_json.cpp \
  src/report/settings.cpp \
  src/report/settings.h \
  src/report/table.cpp \
  src/report/table.h \
  src/resources/cm_connection.cpp \
  src/resources/cm_connection.h \
  src/resources/connection.cpp \
  src/resources/connection.h \
  src/resources/endpoint.h \
  src/resources/hints.cpp \
  src/resources/hints.h \
  src/resources/lanes.h \
  src/resources/layout.h \
  src/resources/multicast.cpp \
  src/resources/multicast.h \
  src/resources/port.cpp \
  src/resources/port.h \
  src/resources/qp_factory.cpp \
  src/resources/qp_factory.h \
  src/resources/raw_connection.cpp \
  src/resources/raw_connection.h \
  src/resources/regions.cpp \
  src/resources/regions.h \
  src/resources/resources.cpp \
  src/resources/resources.h \
  src/resources/steering.cpp \
  src/resources/steering.h \
  src/resources/subnet_groups.cpp \
  src/resources/subnet_groups.h \
  src/resources/transports/qp_kind.cpp \
  src/resources/transports/qp_kind.h \
  src/resources/transports/reorder.cpp \
  src/resources/transports/reorder.h \
  src/resources/transports/xrc.cpp \
  src/run/gauges.cpp \
  src/run/gauges.h \
  src/run/rounds.cpp \
  src/run/rounds.h \
  src/run/run.cpp \
  src/run/run.h \
  src/run/station.cpp \
  src/run/station.h \
  src/run/verdict.cpp \
  src/run/verdict.h \
  src/run/watchdog.cpp \
  src/run/watchdog.h \
  src/run/worker.cpp \
  src/run/worker.h

if HAVE_MLX5
libperftest_core_la_SOURCES += src/resources/transports/dc.cpp
endif
if HAVE_EFA
libperftest_core_la_SOURCES += src/resources/transports/srd.cpp
endif

LDADD = libperftest-core.la
bin_PROGRAMS = \
  ib_send_lat ib_send_bw ib_write_lat ib_write_bw ib_read_lat ib_read_bw ib_atomic_lat ib_atomic_bw \
  raw_ethernet_lat raw_ethernet_bw raw_ethernet_burst_lat raw_ethernet_fs_rate \
  raw_ethernet_send_lat raw_ethernet_send_bw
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

# Preloaded by the tests and by bench/run. With -rpath, libtool makes them shared.
check_LTLIBRARIES = tests/nullverbs.la tests/recordverbs.la tests/featureverbs.la bench/steady_time.la
tests_nullverbs_la_SOURCES = tests/standins/nullverbs.c
tests_nullverbs_la_LDFLAGS = -module -avoid-version -rpath $(abs_builddir)
tests_recordverbs_la_SOURCES = tests/standins/recordverbs.c
tests_recordverbs_la_LDFLAGS = -module -avoid-version -rpath $(abs_builddir)
tests_recordverbs_la_LIBADD = -ldl
tests_featureverbs_la_SOURCES = tests/standins/featureverbs.c
tests_featureverbs_la_LDFLAGS = -module -avoid-version -rpath $(abs_builddir)
tests_featureverbs_la_LIBADD = -ldl
bench_steady_time_la_SOURCES = bench/steady_time.c
bench_steady_time_la_LDFLAGS = -module -avoid-version -rpath $(abs_builddir)

.PHONY: stand-ins test-programs update-option-table
stand-ins: $(check_LTLIBRARIES)
test-programs: $(check_LTLIBRARIES) $(check_PROGRAMS)

if TESTS_ENABLED
check_PROGRAMS = $(TESTS) tests/option-table
test_flags = $(AM_CXXFLAGS) -I$(srcdir)/tests
tests_unit_tests_CXXFLAGS = $(test_flags)
tests_unit_tests_LDADD = $(LDADD) $(CORE_LIBS) -lrapidcheck -lgmock -lgtest
tests_unit_tests_SOURCES = \
  tests/unit/bandwidth_test.cpp \
  tests/unit/command_line_test.cpp \
  tests/unit/frames.h \
  tests/unit/frames_test.cpp \
  tests/unit/histogram_test.cpp \
  tests/unit/latency_loop_test.cpp \
  tests/unit/machine_test.cpp \
  tests/unit/main.cpp \
  tests/unit/plan_test.cpp \
  tests/unit/raw_plan_test.cpp \
  tests/unit/reception_test.cpp \
  tests/unit/report_test.cpp \
  tests/unit/rule_table_test.cpp \
  tests/unit/support.h \
  tests/unit/wire_test.cpp
tests_device_tests_CXXFLAGS = $(test_flags)
tests_device_tests_LDADD = $(LDADD) $(CORE_LIBS) -lgmock -lgtest
tests_device_tests_SOURCES = \
  tests/device/device_test.cpp \
  tests/device/end.cpp \
  tests/device/end.h \
  tests/device/main.cpp \
  tests/device/soft0_test.cpp

tests_option_table_SOURCES = tests/programs/option_table.cpp
tests_option_table_LDADD = $(LDADD) $(CORE_LIBS)

# The table is the end of that page.
update-option-table: tests/option-table
	$(SED) -i '/^| State | Options |$$/,$$d' $(srcdir)/docs/compatibility.md
	tests/option-table >>$(srcdir)/docs/compatibility.md

TESTS = tests/unit-tests tests/device-tests
check-local: $(bin_PROGRAMS) $(check_LTLIBRARIES)
	TOOLS=$(abs_builddir) NULLVERBS=$(abs_builddir)/tests/.libs/nullverbs.so \
	  $(BATS) $(srcdir)/tests/cli
endif

dist_doc_DATA = README.md LICENSE
EXTRA_DIST = CONTRIBUTING.md autogen.sh bench/modes.sh bench/raw.sh bench/run docs scripts \
  tests/cli tests/rig tests/samples tests/support
