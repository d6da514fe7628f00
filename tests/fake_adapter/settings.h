/* The environment's variables, the log and faults. README.md describes all three. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

#pragma GCC visibility push(hidden)

enum adapter { INFINIBAND, ROCE, EFA };

struct settings {
  enum adapter adapter;
  unsigned ports;
  const char* fabric_folder;
  const char* interface;
  const char* completion_age;
  uint64_t lose_every, lose_after, slow_lid, paused_sl, missteer_every;
  bool sink, fills_polls, logs_wqes, uncounted_grh, vendor_kernel;
};

extern struct settings settings;

void load_settings(void);
/* Whether $FAKE_LACKS names the feature. */
bool lacks(const char* feature);

#define PRINTF(index) __attribute__((format(printf, index, (index) + 1)))

struct line {
  char text[1024];
};

void append(struct line* line, const char* format, ...) PRINTF(2);
void append_gid(struct line* line, const char* key, const uint8_t* gid);
void log_line(const char* format, ...) PRINTF(1);
/* Logs a refusal that a correct program may meet, as when it probes a limit. Returns `error`. */
int refuse(int error, const char* format, ...) PRINTF(2);
/* Reports a broken rule, which makes the launcher fail. Returns `error`. */
int fault(int error, const char* format, ...) PRINTF(2);
/* Reports that the fixture itself cannot go on. */
_Noreturn void give_up(const char* what);

#pragma GCC visibility pop
