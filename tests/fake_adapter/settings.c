#define _GNU_SOURCE
#include "settings.h"

#include <arpa/inet.h>
#include <errno.h>
#include <fcntl.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

struct settings settings;
static int log_fd = -1;

static const char* variable(const char* name) {
  const char* value = getenv(name);
  return value && *value ? value : NULL;
}

static bool is_on(const char* name) { return strcmp(variable(name) ?: "0", "0") != 0; }

static int open_to_append(const char* path) {
  return open(path, O_WRONLY | O_CREAT | O_APPEND | O_CLOEXEC, 0644);
}

void load_settings(void) {
  const char* adapter = variable("FAKE_ADAPTER");

  if (!adapter || !variable("FAKE_FABRIC")) give_up("start the program with fake_adapter/run");
  settings = (struct settings){
      .adapter = INFINIBAND,
      .ports = strtoul(variable("FAKE_PORTS") ?: "1", NULL, 10),
      .fabric_folder = variable("FAKE_FABRIC"),
      .interface = variable("FAKE_INTERFACE"),
      .completion_age = variable("FAKE_COMPLETION_AGE"),
      .lose_every = strtoull(variable("FAKE_LOSE_EVERY") ?: "0", NULL, 10),
      .lose_after = strtoull(variable("FAKE_LOSE_AFTER") ?: "-1", NULL, 10),
      .paused_sl = strtoull(variable("FAKE_PAUSED_SL") ?: "-1", NULL, 10),
      .slow_lid = strtoull(variable("FAKE_SLOW_LID") ?: "0", NULL, 10),
      .missteer_every = strtoull(variable("FAKE_MISSTEER_EVERY") ?: "0", NULL, 10),
      .sink = is_on("FAKE_SINK"),
      .fills_polls = is_on("FAKE_FULL_POLLS"),
      .logs_wqes = is_on("FAKE_LOG_WQES"),
      .uncounted_grh = is_on("FAKE_UNCOUNTED_GRH"),
      .vendor_kernel = is_on("FAKE_VENDOR_KERNEL"),
  };
  if (strcmp(adapter, "roce") == 0) settings.adapter = ROCE;
  if (strcmp(adapter, "efa") == 0) settings.adapter = EFA;
  if (variable("FAKE_LOG") && (log_fd = open_to_append(variable("FAKE_LOG"))) < 0)
    give_up("cannot open FAKE_LOG");
}

bool lacks(const char* feature) { return strstr(variable("FAKE_LACKS") ?: "", feature); }

static void append_list(struct line* line, const char* format, va_list arguments) {
  const size_t used = strlen(line->text);
  vsnprintf(line->text + used, sizeof(line->text) - used, format, arguments);
}

#define APPEND_ARGUMENTS(line, format)    \
  do {                                    \
    va_list arguments;                    \
    va_start(arguments, format);          \
    append_list(line, format, arguments); \
    va_end(arguments);                    \
  } while (0)

void append(struct line* line, const char* format, ...) { APPEND_ARGUMENTS(line, format); }

void append_gid(struct line* line, const char* key, const uint8_t* gid) {
  char text[INET6_ADDRSTRLEN];
  append(line, " %s=%s", key, inet_ntop(AF_INET6, gid, text, sizeof(text)));
}

/* A line is one write, so the lines of several processes do not mix. */
static void write_line(int fd, const struct line* line) {
  if (fd >= 0) dprintf(fd, "%s\n", line->text);
}

void log_line(const char* format, ...) {
  struct line line = {""};

  APPEND_ARGUMENTS(&line, format);
  write_line(log_fd, &line);
}

int refuse(int error, const char* format, ...) {
  struct line line = {"refused "};

  APPEND_ARGUMENTS(&line, format);
  write_line(log_fd, &line);
  return error;
}

/* The launcher prints the file, because a test may have sent this process's stderr elsewhere. */
int fault(int error, const char* format, ...) {
  struct line line = {"FAULT "};
  const int fd = open_to_append(variable("FAKE_FAULTS") ?: "/dev/stderr");

  APPEND_ARGUMENTS(&line, format);
  write_line(log_fd, &line);
  write_line(fd, &line);
  close(fd);
  return error;
}

void give_up(const char* what) {
  fault(0, "fixture: %s (errno %d)", what, errno);
  _exit(EXIT_FAILURE);
}
