// A preloaded library that makes ranks on one machine appear to run on separate
// nodes, by interposing uname() and clock_gettime().
//
// The TEST_* names are environment variables, and count as 0 if unset. With
// t = true CLOCK_MONOTONIC - TEST_EPOCH_NS, the clocks of node N are ahead by
//
//   N * (TEST_OFFSET_NS + t * TEST_DRIFT_PPM / 1e6)
//
// Each call of StepClock moves the calling process's clocks TEST_STEP_NS
// further. TEST_RANKS_A_NODE sets the ranks per node, by default one. Node N is
// named "nodeN", unless TEST_ONE_NAME is non-zero, which keeps the real host
// name.
#include <stdatomic.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/syscall.h>
#include <sys/utsname.h>
#include <time.h>
#include <unistd.h>

static atomic_llong stepped_ns = 0;

static int64_t GetEnvInt(const char* name) {
  const char* text = getenv(name);
  return text == NULL ? 0 : strtoll(text, NULL, 10);
}

// Returns the node of this rank. Open MPI sets the first rank variable and
// MPICH the second.
static int64_t Node(void) {
  const int64_t each = GetEnvInt("TEST_RANKS_A_NODE");
  return (GetEnvInt("OMPI_COMM_WORLD_RANK") + GetEnvInt("PMI_RANK")) /
         (each == 0 ? 1 : each);
}

// NOLINTNEXTLINE(misc-use-internal-linkage): found through dlsym.
void StepClock(void) { stepped_ns += GetEnvInt("TEST_STEP_NS"); }

static int64_t TrueNs(clockid_t clock) {
  struct timespec now = {0};
  syscall(SYS_clock_gettime, clock, &now);
  return now.tv_sec * INT64_C(1000000000) + now.tv_nsec;
}

// NOLINTBEGIN(readability-inconsistent-declaration-parameter-name)
int clock_gettime(clockid_t clock, struct timespec* now) {
  if (clock != CLOCK_MONOTONIC && clock != CLOCK_REALTIME) {
    return (int)syscall(SYS_clock_gettime, clock, now);
  }
  const int64_t since_ns = TrueNs(CLOCK_MONOTONIC) - GetEnvInt("TEST_EPOCH_NS");
  const int64_t ahead_ns = GetEnvInt("TEST_OFFSET_NS") +
                           since_ns * GetEnvInt("TEST_DRIFT_PPM") / 1000000;
  const int64_t ns = TrueNs(clock) + Node() * ahead_ns + stepped_ns;
  now->tv_sec = ns / 1000000000;
  now->tv_nsec = ns % 1000000000;
  return 0;
}

int uname(struct utsname* system) {
  const int result = (int)syscall(SYS_uname, system);
  if (GetEnvInt("TEST_ONE_NAME") == 0) {
    snprintf(system->nodename, sizeof(system->nodename), "node%d", (int)Node());
  }
  return result;
}
// NOLINTEND(readability-inconsistent-declaration-parameter-name)
