#pragma once

#include <boost/core/noncopyable.hpp>
#include <cstdint>
#include <vector>

#include "backend/fabric/endpoint_set.h"

namespace perftest {

// Keeps a stream of sends on RDM endpoints within the receiver's posted receives. A provider would
// take any number of unexpected messages, into memory that has no limit and by a slower path.
//
// For every so many messages that it takes, the receiver injects a credit with a tag of its own.
class SendCredits : boost::noncopyable {
 public:
  explicit SendCredits(EndpointSet& set);

  // How many more messages the endpoint may send. A list may overdraw it.
  [[nodiscard]] std::int64_t& room(std::uint32_t qp) { return endpoints_[qp].room; }
  // Takes the credits that have come. One that waited for a receive could block other traffic.
  [[gnu::cold]] void collect();

  // False if the completed receive is not a credit's.
  [[nodiscard]] bool take(Request& request);
  void count_arrival(std::uint32_t qp);
  // A busy provider leaves credits owed until the next call.
  void give_owed();

 private:
  struct Account {
    std::int64_t room = 0;
    std::uint32_t arrived = 0;
  };

  void post_receives();

  EndpointSet* set_;
  std::vector<Account> endpoints_;
  std::vector<std::uint32_t> owed_;  // It has an endpoint's number for each credit.
  std::vector<Request*> unposted_;
};

}  // namespace perftest
