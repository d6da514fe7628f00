AC_PREREQ([2.69])
dnl The version and its date have one source: the spec file.
AC_INIT([perftest-ng], m4_esyscmd_s([sed -n 's/^Version: *//p' perftest.spec]))
AC_SUBST([RELEASE_DATE], m4_esyscmd_s([
  date -u +%F -d "$(sed -n '/^%changelog/{n;p}' perftest.spec | cut -d' ' -f3-5)"]))
AC_CONFIG_SRCDIR([src/commands/test/test_command.cpp])
AC_CONFIG_AUX_DIR([build-aux])
AC_CONFIG_MACRO_DIR([m4])
AM_INIT_AUTOMAKE([foreign subdir-objects tar-ustar -Wall])
AM_SILENT_RULES([yes])

AC_PROG_CC
AC_PROG_CXX
AM_PROG_AR
LT_INIT([disable-static])
AC_LANG([C++])
AM_CONDITIONAL([CROSS_COMPILING], [test "$cross_compiling" = yes])
AS_IF([test "$cross_compiling" = yes && test ! -f "$srcdir/man/perftest.1"],
  [AC_MSG_ERROR([a cross build needs the manual pages: start from the tarball of 'make dist'])])
AC_COMPILE_IFELSE([AC_LANG_SOURCE([[static_assert(sizeof(void*) == 8, "");]])], [],
  [AC_MSG_ERROR([this needs a 64-bit machine and a working C++ compiler])])

dnl PERFTEST_MISSING(WHAT, DEBIAN-PACKAGE, FEDORA-PACKAGE)
AC_DEFUN([PERFTEST_MISSING], [missing="$missing
  $1: install $2 (Debian, Ubuntu) or $3 (Fedora, RHEL with EPEL)"])

dnl PERFTEST_LINKS(WHAT, HEADER, STATEMENT, LIBRARIES, IF-FOUND, IF-NOT)
AC_DEFUN([PERFTEST_LINKS], [
  AC_MSG_CHECKING([for $1])
  user_LIBS=$LIBS
  LIBS="$4 $LIBS"
  AC_LINK_IFELSE([AC_LANG_PROGRAM([[#include <$2>]], [[$3;]])], [found=yes], [found=no])
  LIBS=$user_LIBS
  AC_MSG_RESULT([$found])
  AS_IF([test $found = yes], [$5], [$6])])

dnl PERFTEST_NEEDS(WHAT, HEADER, STATEMENT, LIBRARIES, DEBIAN-PACKAGE, FEDORA-PACKAGE)
AC_DEFUN([PERFTEST_NEEDS], [
  PERFTEST_LINKS([$1], [$2], [$3], [$4], [CORE_LIBS="$CORE_LIBS $4"],
                 [PERFTEST_MISSING([$1], [$5], [$6])])])

user_CXXFLAGS=$CXXFLAGS
CXXFLAGS="-std=c++20 $CXXFLAGS"

PERFTEST_NEEDS([a C++20 compiler (g++ 11 or later)], [charconv],
  [double value; std::from_chars("1", nullptr, value)], [-pthread], [g++], [gcc-c++])
PERFTEST_NEEDS([libibverbs 34 or later], [infiniband/verbs.h],
  [ibv_reg_dmabuf_mr(nullptr, 0, 0, 0, 0, 0)], [-libverbs], [libibverbs-dev], [rdma-core-devel])
PERFTEST_NEEDS([dlopen], [dlfcn.h], [dlopen("", 0)], [-ldl], [libc6-dev], [glibc-devel])
PERFTEST_NEEDS([librdmacm], [rdma/rdma_cma.h],
  [rdma_establish(nullptr)], [-lrdmacm], [librdmacm-dev], [rdma-core-devel])
PERFTEST_NEEDS([libibumad], [infiniband/umad.h],
  [umad_size()], [-libumad], [libibumad-dev], [rdma-core-devel])
PERFTEST_NEEDS([hwloc 2.1 or later], [hwloc.h],
  [hwloc_topology_set_components(nullptr, 0, "")], [-lhwloc], [libhwloc-dev], [hwloc-devel])
dnl libnl keeps its headers in a folder of their own.
AC_ARG_VAR([PKG_CONFIG], [the pkg-config that finds libnl])
CPPFLAGS="$CPPFLAGS `${PKG_CONFIG:-pkg-config} --cflags libnl-route-3.0 2>/dev/null | sed 's/-I/-isystem /g'`"
PERFTEST_NEEDS([libnl-route 3, and pkg-config], [netlink/route/link/veth.h],
  [rtnl_link_veth_alloc()], [-lnl-route-3 -lnl-3], [libnl-route-3-dev pkgconf], [libnl3-devel pkgconf-pkg-config])
PERFTEST_NEEDS([Boost.Program_options], [boost/program_options/options_description.hpp],
  [boost::program_options::options_description options], [-lboost_program_options],
  [libboost-program-options-dev], [boost-devel])
PERFTEST_NEEDS([fmt 8 or later], [fmt/format.h],
  [return fmt::format(fmt::runtime("{}"), 1).empty()], [-lfmt], [libfmt-dev], [fmt-devel])
PERFTEST_NEEDS([nlohmann JSON 3.9 or later], [nlohmann/json_fwd.hpp],
  [nlohmann::ordered_json* json = nullptr; return json != nullptr], [],
  [nlohmann-json3-dev], [json-devel])
AS_IF([test -n "$missing"], [AC_MSG_ERROR([these are missing:$missing])])

dnl PERFTEST_SUMMARY(WHAT, STATE)
AC_DEFUN([PERFTEST_SUMMARY], [summary="$summary
`printf '  %-34s %s' '$1' "$2"`"])

dnl PERFTEST_MAY_HAVE(NAME, SWITCH, WHAT, NEEDS, HEADER, STATEMENT, LIBRARY)
AC_DEFUN([PERFTEST_MAY_HAVE], [
  AC_ARG_WITH([$2], [AS_HELP_STRING([--without-$2], [leave out $3 (default: built if there is $4)])],
    [wanted=$withval], [wanted=auto])
  have=0 state="no (--without-$2)"
  AS_IF([test "$wanted" != no], [
    PERFTEST_LINKS([$3], [$5], [$6], [$7 -libverbs], [have=1 state=yes CORE_LIBS="$CORE_LIBS $7"],
      [state="no (it needs $4)"
       AS_IF([test "$wanted" = yes], [AC_MSG_ERROR([--with-$2 needs $4])])])])
  PERFTEST_SUMMARY([$3], [$state])
  AC_DEFINE_UNQUOTED([HAVE_$1], [$have])
  AM_CONDITIONAL([HAVE_$1], [test $have = 1])])
PERFTEST_MAY_HAVE([MLX5], [mlx5], [the DC transport], [libmlx5], [infiniband/mlx5dv.h],
  [mlx5dv_qp_ex_from_ibv_qp_ex(nullptr)], [-lmlx5])
PERFTEST_MAY_HAVE([EFA], [efa], [the SRD transport], [libefa], [infiniband/efadv.h],
  [efadv_create_qp_ex(nullptr, nullptr, nullptr, EFADV_DEVICE_ATTR_CAPS_RNR_RETRY)], [-lefa])
AS_IF([test "$with_mlx5" = no], [: ${with_enhanced_reorder=no}])
PERFTEST_MAY_HAVE([REORDER], [enhanced-reorder], [enhanced reorder], [libmlx5 of rdma-core 55],
  [infiniband/mlx5dv.h],
  [mlx5dv_create_qp(nullptr, nullptr, nullptr); return MLX5DV_QP_CREATE_OOO_DP], [-lmlx5])
PERFTEST_MAY_HAVE([HINTS], [processing-hints], [PCIe processing hints], [rdma-core 59],
  [infiniband/verbs.h], [ibv_reg_mr_ex(nullptr, nullptr); ibv_alloc_dmah(nullptr, nullptr)], [])
dnl Only the headers are needed, since the library is loaded at run time.
PERFTEST_MAY_HAVE([FABRIC], [libfabric], [the libfabric back end], [the headers of libfabric 1.11],
  [rdma/fi_domain.h], [return FI_HMEM_ROCR], [])
PERFTEST_MAY_HAVE([XDP], [xdp], [AF_XDP and the queues of flows], [libxdp and libbpf 0.7],
  [xdp/xsk.h>
@%:@include <bpf/bpf.h],
  [xsk_socket__fd(nullptr); bpf_map_create({}, nullptr, 0, 0, 0, nullptr)], [-lxdp -lbpf])
AC_SUBST([CORE_LIBS])

dnl PERFTEST_PROVIDER_HAS(NAME, WHAT, HEADER, STATEMENT)
AC_DEFUN([PERFTEST_PROVIDER_HAS], [
  PERFTEST_LINKS([$2], [$3], [$4], [], [have=1], [have=0])
  AC_DEFINE_UNQUOTED([HAVE_$1], [$have])])
PERFTEST_PROVIDER_HAS([EFA_SL], [service levels in libefa], [infiniband/efadv.h],
  [return efadv_qp_init_attr{}.sl])
PERFTEST_PROVIDER_HAS([EFA_INLINE_WRITE], [inline writes in libefa], [infiniband/efadv.h],
  [return EFADV_QP_FLAGS_INLINE_WRITE])
PERFTEST_PROVIDER_HAS([BLUEFLAME_FLAG], [the BlueFlame flag in libmlx5], [infiniband/mlx5dv.h],
  [return MLX5DV_CONTEXT_FLAGS_BLUEFLAME])

AC_ARG_WITH([mpi], [AS_HELP_STRING([--without-mpi], [leave out perftest-cluster (default: built if there is MPI)])],
  [], [with_mpi=auto])
AC_ARG_VAR([MPICC], [MPI's wrapper of the C compiler, which is asked for its flags (default mpicc)])
state="no (--without-mpi)"
AS_IF([test "$with_mpi" != no], [
  MPI_CPPFLAGS='-DOMPI_SKIP_MPICXX -DMPICH_SKIP_MPICXX' MPI_LIBS=
  for word in `${MPICC:-mpicc} -show 2>/dev/null`; do
    AS_CASE([$word], [-I*], [MPI_CPPFLAGS="$MPI_CPPFLAGS -isystem ${word@%:@-I}"],
      [-L*|-l*|-Wl,*], [MPI_LIBS="$MPI_LIBS $word"])
  done
  user_CPPFLAGS=$CPPFLAGS
  CPPFLAGS="$CPPFLAGS $MPI_CPPFLAGS"
  PERFTEST_LINKS([MPI], [mpi.h], [MPI_Ibarrier(MPI_COMM_WORLD, nullptr)], [$MPI_LIBS], [state=yes],
    [state="no (it needs Open MPI or MPICH)"
     AS_IF([test "$with_mpi" = yes], [AC_MSG_ERROR([--with-mpi needs Open MPI or MPICH])])])
  CPPFLAGS=$user_CPPFLAGS])
AC_SUBST([MPI_CPPFLAGS])
AC_SUBST([MPI_LIBS])
AM_CONDITIONAL([HAVE_MPI], [test "$state" = yes])
PERFTEST_SUMMARY([perftest-cluster], [$state])

dnl PERFTEST_FOLDER(CONDITION, VARIABLE, WHAT, DEFAULT)
AC_DEFUN([PERFTEST_FOLDER], [
  AC_ARG_WITH([$2], [AS_HELP_STRING([--with-$2=DIR], [install $3 there; --without leaves that out])],
    [], [with_$2=yes])
  AS_IF([test "$with_$2" = yes], [with_$2='$4'])
  AC_SUBST([$2], [$with_$2])
  AM_CONDITIONAL([$1], [test "$with_$2" != no])
  PERFTEST_SUMMARY([$3], [$with_$2])])
PERFTEST_FOLDER([BASH_COMPLETION], [bashcompletiondir], [bash completion],
  [${datadir}/bash-completion/completions])
PERFTEST_FOLDER([ZSH_COMPLETION], [zshcompletiondir], [zsh completion],
  [${datadir}/zsh/site-functions])

PERFTEST_FOLDER([SYSTEMD_UNIT], [systemdsystemunitdir], [the systemd unit],
  [${prefix}/lib/systemd/system])

AC_ARG_ENABLE([tests],
  [AS_HELP_STRING([--disable-tests], [do not look for GoogleTest, RapidCheck, bats and jq])],
  [], [enable_tests=auto])
AS_IF([test "$enable_tests" != no], [
  PERFTEST_LINKS([GoogleTest], [gmock/gmock.h], [testing::InitGoogleMock()],
    [-lgmock -lgtest -pthread], [],
    [PERFTEST_MISSING([GoogleTest], [libgmock-dev], [gmock-devel])])
  dnl Fedora has no package of it, so only the unit tests depend on it.
  PERFTEST_LINKS([RapidCheck], [rapidcheck/Random.h], [rc::Random().next()], [-lrapidcheck],
    [unit_tests=yes], [unit_tests="no (they need RapidCheck)"])
  AC_PATH_PROG([BATS], [bats])
  AS_IF([test -z "$BATS"], [PERFTEST_MISSING([bats], [bats], [bats])])
  cli_tests=yes
  AS_CASE([`$BATS --version 2>/dev/null`], [Bats\ 0.*|Bats\ 1.@<:@0-6@:>@.*],
    [cli_tests="no (they need bats 1.7)"])
  AC_PATH_PROG([JQ], [jq])
  AS_IF([test -z "$JQ"], [PERFTEST_MISSING([jq], [jq], [jq])])
  AS_IF([test -z "$missing"], [enable_tests=yes],
        [test "$enable_tests" = yes], [AC_MSG_ERROR([the tests need these:$missing])],
        [enable_tests=no
         AC_MSG_NOTICE([make check will run nothing without these:$missing])])])
AM_CONDITIONAL([TESTS_ENABLED], [test "$enable_tests" = yes])
AS_IF([test "$enable_tests" = no], [unit_tests=no cli_tests=no])
AM_CONDITIONAL([UNIT_TESTS], [test "$unit_tests" = yes])
PERFTEST_SUMMARY([device tests], [$enable_tests])
PERFTEST_SUMMARY([command-line tests], [$cli_tests])
PERFTEST_SUMMARY([unit and property tests], [$unit_tests])

CXXFLAGS=$user_CXXFLAGS
AC_CONFIG_FILES([Makefile])
AC_OUTPUT
AC_MSG_NOTICE([$PACKAGE_STRING, for $host, into $prefix
  with $CXX $CXXFLAGS$summary])
