// write-manual TEMPLATES DATE FILE: prints a manual page or a shell's completions, for the build.
#include <fmt/format.h>

#include <cstdio>
#include <fstream>
#include <iterator>

#include "options/manual/completions.h"
#include "util/error.h"
#include "workload/test.h"

namespace perftest {
namespace {

std::string read_template(const std::string& path) {
  std::ifstream file(path);
  if (!file) throw Error("cannot read " + path);
  return {std::istreambuf_iterator(file), {}};
}

// A placeholder that is filled with whole lines also replaces the newline after it.
std::string fill(const std::string& folder, std::string text, const Blanks& blanks) {
  const auto next_blank = [&](std::size_t from) { return text.find("@@", from); };
  for (auto start = next_blank(0); start != std::string::npos; start = next_blank(start)) {
    auto end = next_blank(start + 2) + 2;
    const std::string name = text.substr(start + 2, end - start - 4);
    const std::string filling =
        blanks.contains(name) ? blanks.at(name) : read_template(fmt::format("{}/{}", folder, name));
    if (filling.ends_with('\n') && text[end] == '\n') ++end;
    text.replace(start, end - start, filling);
  }
  return text;
}

std::string manual(const std::string& folder, const std::string& date, const std::string& file) {
  if (file == "perftest") return fill(folder, "@@bash@@", bash_blanks());
  if (file == "_perftest") return fill(folder, "@@zsh@@", zsh_blanks());
  const std::string name = file.substr(0, file.find('.'));
  Blanks blanks = page_blanks(name);
  blanks["HEADING"] = fmt::format(".TH @@TITLE@@ 1 {} \"{} {}\" \"User Commands\"\n", date,
                                  PACKAGE_NAME, PACKAGE_VERSION);
  return fill(folder, fmt::format("@@HEADING@@@@{}@@", test_named(name) ? "tool" : name), blanks);
}

}  // namespace
}  // namespace perftest

int main(int argc, char** argv) {
  try {
    if (argc != 4) throw perftest::Error("usage: write-manual TEMPLATES DATE FILE");
    fmt::print("{}", perftest::manual(argv[1], argv[2], argv[3]));
    return std::fflush(stdout) == 0 ? 0 : 1;
  } catch (const std::exception& problem) {
    static_cast<void>(std::fprintf(stderr, "write-manual: %s\n", problem.what()));
    return 1;
  }
}
