/* Counts primes with a segmented sieve, to show gpuprof's C API in C99. */
#include <gpuprof/gpuprof.h>
#include <stdio.h>
#include <string.h>

enum { kSegment = 1000000, kSegments = 20 };

static char composite[kSegment];

static void CrossOut(long first) {
  GPUPROF_FUNCTION();
  for (long factor = 2; factor * factor < first + kSegment; ++factor) {
    long multiple = (first + factor - 1) / factor * factor;
    if (multiple < factor * factor) multiple = factor * factor;
    for (; multiple < first + kSegment; multiple += factor) {
      composite[multiple - first] = 1;
    }
  }
}

static long CountRest(long first) {
  GPUPROF_SCOPE("CountRest", GPUPROF_ITEMS(kSegment));
  long primes = 0;
  for (long i = first == 0 ? 2 : 0; i < kSegment; ++i) primes += !composite[i];
  return primes;
}

int main(void) {
  const gpuprof_option options[] = {{"output", "sieve.gpuprof"}};
  const gpuprof_status status = gpuprof_start(options, 1);
  if (status.code != GPUPROF_OK) printf("Not recording: %s\n", status.message);

  long primes = 0;
  GPUPROF_STEP();
  for (long segment = 0; segment < kSegments; ++segment) {
    {
      GPUPROF_SCOPE("segment", segment);
      memset(composite, 0, sizeof(composite));
      CrossOut(segment * kSegment);
      primes += CountRest(segment * kSegment);
    }
    GPUPROF_COUNTER("primes", primes);
    GPUPROF_STEP();
  }
  gpuprof_stop();
  printf("There are %ld primes below %d.\n", primes, kSegments * kSegment);
  return 0;
}
