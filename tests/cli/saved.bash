# shellcheck shell=bash
# Other people's readers of the files that we write.

needs_module() { /usr/bin/python3 -c "import $1" 2>/dev/null || skip "this needs Python's $1"; }

fits_schema() {
  needs_module jsonschema
  /usr/bin/python3 -W ignore -m jsonschema -i "$1" "$BATS_TEST_DIRNAME/../../docs/result.schema.json"
}

# junit_has FILE 'CASES FAILURES SKIPS'
junit_has() {
  needs_module junitparser
  /usr/bin/python3 -c 'import sys, junitparser as j
cases = [case for suite in j.JUnitXml.fromfile(sys.argv[1]) for case in suite]
print(len(cases), *(sum(isinstance(r, kind) for c in cases for r in c.result) for kind in (j.Failure, j.Skipped)))' "$1" | grep -x "$2"
}

# browse FILE: leaves the page as Chromium has built it in `dom`. It fails if the page says anything
# on the console, as it would for any request, all of which its policy forbids.
browse() {
  command -v chromium >/dev/null || skip "this needs Chromium"
  local flags=(--headless --disable-gpu --disable-quic --no-first-run --disable-background-networking --disable-component-update
    --disable-sync "--user-data-dir=$PWD/browser" --enable-logging=stderr --dump-dom)
  ((EUID != 0)) || flags+=(--no-sandbox)
  HOME=$PWD timeout 120 chromium "${flags[@]}" "file://$PWD/$1" >dom 2>console 3>&-
  grep -q "default-src 'none'" dom
  ! grep CONSOLE console
}
