#include "output/saved/log_lines.h"

#include <algorithm>
#include <array>
#include <boost/algorithm/string/replace.hpp>
#include <span>
#include <utility>

#include "util/text.h"

namespace perftest {
namespace {

// A time, a date or a counter changes from line to line, and so is no part of a name.
bool changes_by_line(std::string_view word) {
  const std::size_t first = word.find_first_not_of('[');
  if (first == std::string_view::npos) return true;
  // Whatever else it holds, such as the name of a day, a time of day has two colons among digits.
  for (std::size_t at = word.find(':'); at != std::string_view::npos; at = word.find(':', at + 1))
    if (at + 4 < word.size() && word[at + 3] == ':' &&
        word.substr(at + 1, 2).find_first_not_of("0123456789") == std::string_view::npos)
      return true;
  // A rank is a number too, but in brackets or before a colon.
  const bool is_marked = first > 0 || word.ends_with(':');
  if (word.find_first_not_of("0123456789:.,-+/TZ[]s") != std::string_view::npos) return false;
  const std::string_view inner = word.substr(0, word.size() - 1);
  return !is_marked || contains(inner, ":") || contains(inner, "-") || contains(inner, "/") ||
         std::ranges::count(inner, '.') == 1;
}

std::string name_in_words(std::span<const std::string_view> words) {
  std::string name;
  for (const std::string_view word : words)
    if (!changes_by_line(word)) name.append(name.empty() ? "" : " ").append(word);
  return name;
}

bool contains_any(std::string_view line, std::span<const char* const> signs) {
  return std::ranges::any_of(signs, [&](const char* sign) { return contains(line, sign); });
}

}  // namespace

std::string as_shown(std::string_view line) {
  std::string plain;
  for (std::size_t at = 0; (at = line.find("\x1b[")) != std::string_view::npos;) {
    plain += line.substr(0, at);
    line.remove_prefix(std::min(line.find_first_not_of("0123456789;?", at + 2), line.size() - 1) +
                       1);
  }
  plain += line;
  plain.erase(plain.find_last_not_of('\r') + 1);
  // A progress bar goes back to the line's start. What a launcher put before it is still there.
  if (const std::size_t first = plain.find('\r'); first != std::string::npos)
    plain.erase(first, plain.rfind('\r') + 1 - first);
  boost::replace_all(plain, "\xc2\xa0", " ");
  // Open MPI tags each stream of a rank, with no space after it.
  boost::replace_all(plain, "<stdout>:", " ");
  boost::replace_all(plain, "<stderr>:", " ");
  // The kernel's own style of time has spaces within its brackets.
  if (const std::size_t end = plain.find(']'); plain.starts_with('[') && end != std::string::npos) {
    std::replace(plain.begin(), plain.begin() + static_cast<std::ptrdiff_t>(end), ' ', '/');
    plain.insert(end + 1, " ");
  }
  return plain;
}

bool tells_of_failure(std::string_view line) {
  // Each phrase is specific enough not to occur in other programs' output in the same log.
  // clang-format off
  constexpr auto upstream = std::to_array<const char*>({
      "Completion with error", "ompletion with Error", "flags mismatch", "Failed status ", "Bad wc status",
      "result is below bw limit", "is below msg_rate limit", "VALIDATION: FAILED", "VALIDATION: ERROR",
      "Did not get Message for", "Error occurred in run_iter", "Error occurred while running", "Test exited with Error",
      "Parser function exited with Error", "Failed to complete run_iter", "Failed to exchange ", "Failed to negotiate parameters",
      "Failed to sync b", "Failed to close connection between", "Failed to destroy resources", "Failed to destroy_ctx",
      "Failed to modify QP", "Failed to disconnect RDMA CM", "Failed to get cq_event", "Failed: margin is not long enough",
      "Perftest cannot produce a report", "Problems with warm up", "oll CQ failed", "oll on Send CQ failed", "Poll Receive CQ failed", "Poll send CQ ",
      "ethernet_read_keys:", "ethernet_read_data:", "Couldn't connect to", "Couldn't listen to port", "Couldn't post ",
      "Couldn't send reports", "Couldn't allocate MR", "Couldn't create IB resources", "Couldn't get context for the device",
      "Couldn't destroy all SEND resources", "socket/rdma_cm", "Unable to init the socket connection", "Unable to create QP",
      "Unable to Connect the HCA's", "Unable to find the Infiniband/RoCE device", "Unable to perform rdma_", "Unexpected CM event",
      "Segmentation fault", "(core dumped)"});
  // The first phrase ends every failed table. The others come from earlier failures, or release
  // 0.1.
  constexpr auto ours = std::to_array<const char*>({
      ": the run failed", ": cannot ", ": there is no ", " is not active", ": the two sides disagree",
      ": the server stopped", ": the client stopped", ": the peer closed", ": the peer has been silent", ": the peer did not answer",
      ": the peer sent ", ": the peer ended ", ": the peer's stream ended", ": no message ", ": no more frames", ": nothing came on",
      ": the link went down", ": the run ended before", ": interrupted", "the last result is partial", " message was lost", " were lost",
      "' is not met", " is below --limit_", "--verify failed", ": a request on QP"});
  constexpr auto tools = std::to_array<const char*>({"_bw: ", "_lat: ", "_fs_rate: "});
  // clang-format on
  return contains_any(line, upstream) || (contains_any(line, tools) && contains_any(line, ours));
}

// A prefix counts as a name once it has preceded both a horizontal rule and a title. Unrelated text
// is unlikely to do both.
std::string LogSources::source_of(std::string_view line, std::size_t start) {
  constexpr std::size_t most_words = 8;
  if (start != std::string_view::npos) {
    const auto words = words_of(line.substr(0, start));
    if (const std::string name = name_in_words(words);
        words.size() <= most_words && before_rules_.contains(name))
      names_[words.size()].insert(name);
  } else if (const std::size_t rule = std::min(line.find("--------"), line.find("********"));
             rule != std::string_view::npos) {
    if (std::string name = name_in_words(words_of(line.substr(0, rule))); !name.empty())
      before_rules_.insert(std::move(name));
  }
  if (names_.empty()) return {};
  const auto words = words_of(line);
  for (const auto& [length, known] : names_) {
    std::string name = name_in_words(std::span(words).first(std::min(length, words.size())));
    if (known.contains(name)) return name;
  }
  return {};
}

}  // namespace perftest
