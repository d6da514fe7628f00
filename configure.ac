AC_PREREQ([2.69])
AC_INIT([perftest-ng], [0.1.0])
AC_CONFIG_SRCDIR([src/commands/test_command.cpp])
AC_CONFIG_AUX_DIR([build-aux])
AC_CONFIG_MACRO_DIR([m4])
AM_INIT_AUTOMAKE([foreign subdir-objects tar-ustar -Wall])
AM_SILENT_RULES([yes])

AC_PROG_CC
AC_PROG_CXX
AM_PROG_AR
LT_INIT([disable-static])
AC_LANG([C++])

dnl PERFTEST_MISSING(WHAT, DEBIAN-PACKAGE, FEDORA-PACKAGE)
AC_DEFUN([PERFTEST_MISSING], [missing="$missing
  $1: install $2 (Debian, Ubuntu) or $3 (Fedora)"])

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
PERFTEST_NEEDS([libibverbs 32 or later], [infiniband/verbs.h],
  [ibv_query_gid_ex(nullptr, 1, 0, nullptr, 0)], [-libverbs], [libibverbs-dev], [rdma-core-devel])
PERFTEST_NEEDS([librdmacm], [rdma/rdma_cma.h],
  [rdma_establish(nullptr)], [-lrdmacm], [librdmacm-dev], [rdma-core-devel])
PERFTEST_NEEDS([libibumad], [infiniband/umad.h],
  [umad_size()], [-libumad], [libibumad-dev], [rdma-core-devel])
PERFTEST_NEEDS([hwloc 2.1 or later], [hwloc.h],
  [hwloc_topology_set_components(nullptr, 0, "")], [-lhwloc], [libhwloc-dev], [hwloc-devel])
PERFTEST_NEEDS([Boost.Program_options], [boost/program_options/options_description.hpp],
  [boost::program_options::options_description options], [-lboost_program_options],
  [libboost-program-options-dev], [boost-devel])
PERFTEST_NEEDS([fmt 8 or later], [fmt/format.h],
  [return fmt::format(fmt::runtime("{}"), 1).empty()], [-lfmt], [libfmt-dev], [fmt-devel])
PERFTEST_NEEDS([nlohmann JSON 3.9 or later], [nlohmann/json_fwd.hpp],
  [nlohmann::ordered_json* json = nullptr; return json != nullptr], [],
  [nlohmann-json3-dev], [json-devel])
AS_IF([test -n "$missing"], [AC_MSG_ERROR([these are missing:$missing])])

dnl PERFTEST_MAY_HAVE(NAME, WHAT, HEADER, STATEMENT, LIBRARY)
AC_DEFUN([PERFTEST_MAY_HAVE], [
  PERFTEST_LINKS([$2], [$3], [$4], [$5 -libverbs], [have=1 CORE_LIBS="$CORE_LIBS $5"], [have=0])
  AC_DEFINE_UNQUOTED([HAVE_$1], [$have])
  AM_CONDITIONAL([HAVE_$1], [test $have = 1])])
PERFTEST_MAY_HAVE([MLX5], [libmlx5, for DC], [infiniband/mlx5dv.h],
  [mlx5dv_qp_ex_from_ibv_qp_ex(nullptr)], [-lmlx5])
PERFTEST_MAY_HAVE([EFA], [libefa, for SRD], [infiniband/efadv.h],
  [efadv_create_qp_ex(nullptr, nullptr, nullptr, EFADV_DEVICE_ATTR_CAPS_RNR_RETRY)], [-lefa])
PERFTEST_MAY_HAVE([REORDER], [enhanced reorder in libmlx5], [infiniband/mlx5dv.h],
  [mlx5dv_create_qp(nullptr, nullptr, nullptr); return MLX5DV_QP_CREATE_OOO_DP], [-lmlx5])
PERFTEST_MAY_HAVE([HINTS], [PCIe processing hints in libibverbs], [infiniband/verbs.h],
  [ibv_reg_mr_ex(nullptr, nullptr); ibv_alloc_dmah(nullptr, nullptr)], [])
AC_SUBST([CORE_LIBS])

AC_ARG_ENABLE([tests],
  [AS_HELP_STRING([--disable-tests], [do not look for GoogleTest, RapidCheck and bats])],
  [], [enable_tests=auto])
AS_IF([test "$enable_tests" != no], [
  PERFTEST_LINKS([GoogleTest], [gmock/gmock.h], [testing::InitGoogleMock()],
    [-lgmock -lgtest -pthread], [],
    [PERFTEST_MISSING([GoogleTest], [libgmock-dev], [gmock-devel])])
  PERFTEST_LINKS([RapidCheck], [rapidcheck/Random.h], [rc::Random().next()], [-lrapidcheck], [],
    [PERFTEST_MISSING([RapidCheck], [librapidcheck-dev], [rapidcheck-devel])])
  AC_PATH_PROG([BATS], [bats])
  AS_IF([test -z "$BATS"], [PERFTEST_MISSING([bats], [bats], [bats])])
  AS_IF([test -z "$missing"], [enable_tests=yes],
        [test "$enable_tests" = yes], [AC_MSG_ERROR([the tests need these:$missing])],
        [AC_MSG_NOTICE([make check will run nothing without these:$missing])])])
AM_CONDITIONAL([TESTS_ENABLED], [test "$enable_tests" = yes])

CXXFLAGS=$user_CXXFLAGS
AC_CONFIG_FILES([Makefile])
AC_OUTPUT
