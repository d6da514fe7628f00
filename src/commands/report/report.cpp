#include "commands/report/report.h"

#include <cstdlib>
#include <filesystem>

#include "commands/test/printer.h"
#include "options/make_plan.h"
#include "output/html/page.h"
#include "output/saved/archive.h"
#include "util/error.h"

namespace perftest {

int report_files(const Invocation& invocation) {
  refuse_if(invocation.operands.empty(), "name a file to report on", "--save writes one");
  const std::string path = invocation.text("output").value_or("report.html");
  refuse_if(path.ends_with(".json"),
            "--output (-o) names the page, and a .json file may be a result");
  const OutputFile page(path);
  std::vector<Archive> archives;
  for (const std::string& name : invocation.operands) {
    if (std::error_code absent; std::filesystem::equivalent(name, path, absent))
      throw Error("the page would replace " + printable(name));
    archives.push_back(read_archive(name, {Detail::curves, is_incidental_setting}));
  }
  page.replace(report_page(archives));
  return EXIT_SUCCESS;
}

}  // namespace perftest
