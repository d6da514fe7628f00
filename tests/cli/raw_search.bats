#!/usr/bin/env bats
# --find-rate and jitter, against a path with a known answer.
# Runs alone: a sender that shares its core cannot keep to a rate.
# shellcheck disable=SC2154
load hosts

@test "the search finds a shaper's rate, and the report and compare read it" {
  # The shaper does not count the FCS. Its queue holds less than 1% of a trial.
  "${on_router[@]}" tc qdisc add dev to-server root tbf rate 20mbit burst 16k limit 40k
  listen raw_ethernet_bw
  connect "raw_ethernet_bw --find-rate 0,2% -s 1004 -D 2 --format json $routed"
  wait "$client"
  jq -c '.results[].search.trials[]' client/out
  holds client/out '[.results[].search.loss_goal] == [0, 0.02]'
  holds client/out '.results | all(.search.limit == "network" and (.search.trials | length <= 15) and
    (.bits_per_second * (1 - .search.loss_goal) / (20e6 * 1.004) - 1 | fabs) < 0.03)'
  holds client/out '.results[1].bits_per_second > .results[0].bits_per_second and .results[0].lost == 0'
  # shellcheck disable=SC2016
  holds client/out '.results | all(. as $row | any(.search.trials[];
    .full_length and .outcome == "passed" and .offered_bits_per_second >= $row.bits_per_second))'

  cp client/out found.json
  perftest report found.json -o found.html
  grep -q 'The highest rate within each loss goal' found.html
  perftest compare found.json found.json
}

@test "with traffic both ways, the slower direction decides" {
  "${on_router[@]}" tc qdisc add dev to-server root tbf rate 20mbit burst 16k limit 20k
  across "raw_ethernet_bw --find-rate 0 -b -s 1004 -D 1 --rate_limit 0.1 $routed"
  row '(.bits_per_second / 40e6 - 1 | fabs) < 0.05'
}

@test "a limit that is not the network's is a lower bound" {
  across "raw_ethernet_bw --find-rate 0 -D 0.5 --reversed --rate_limit 2000 --rate_units p $direct"
  row '.search | .limit == "rate_limit" and .is_lower_bound'
  # No CPU sends 14.88 million frames a second through AF_PACKET.
  listen raw_ethernet_bw
  connect "raw_ethernet_bw --find-rate 50% -s 64 -D 0.5 $direct"
  expect_statuses 0 0
  grep -qE '>=[0-9.]+ .* sender$' client/out
  grep -q 'the sender was the limit' client/err client/out
}

@test "a path that loses frames at every rate has no rate" {
  router_drops 'udp dport 10000 numgen inc mod 10 == 5'
  across "raw_ethernet_bw --find-rate 0 -D 0.5 --rate_limit 20000 --rate_units p $routed" '' 1
  row '.bits_per_second == null and .search.limit == null'
  grep -q 'no rate met the loss goal' client/err
  # A file cannot pass by leaving out the trials.
  jq '.status = "complete" | .reason = null | .results[0].search.trials = []' client/out >untried.json
  run ! perftest compare untried.json untried.json
  [[ $output == *'no trial was run'* ]]
}

@test "jitter is the change in a flow's transit time" {
  # A frame leaves every 10 ms and takes 12 ms to pass the shaper, so each transit is 2 ms longer.
  # The control connection takes the other link, or it would be shaped too.
  "${on_router[@]}" tc qdisc add dev to-server root tbf rate 666667bit burst 1900 limit 100k
  across "raw_ethernet_bw -s 1004 -n 100 --rate_limit 100 --rate_units p -d routed $direct" '-d routed'
  row '.flows[0].jitter_ns > 1.7e6 and .flows[0].jitter_ns < 2.8e6 and .to_server.jitter_clock == "kernel"'
  # Here a frame of a burst waits 1 ms for the one before, which is no change in the path.
  "${on_router[@]}" tc qdisc replace dev to-server root tbf rate 8mbit burst 1100 limit 100k
  across "raw_ethernet_bw -s 1004 -n 300 --burst_size 10 --rate_limit 400 --rate_units p -d routed $direct" '-d routed'
  row '.flows[0].jitter_ns < 0.8e6'
}
