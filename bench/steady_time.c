// Preloaded into perftest under callgrind. It calibrates its clock by spinning on gettimeofday,
// which costs the same in every run only if each call advances the time by the same step.
#include <sys/time.h>

int gettimeofday(struct timeval* restrict time, void* restrict zone) {
  static long microseconds;
  (void)zone;
  microseconds += 10;
  time->tv_sec = microseconds / 1000000;
  time->tv_usec = microseconds % 1000000;
  return 0;
}
