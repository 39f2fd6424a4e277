// openmp [CASE]: OpenMP programs for tests/e2e/test_openmp.py. Most cases print
// times from their own clock, or counts, as the expected values. The tests find
// the lines marked "region" and "loop" by their trailing comments.
#include <stdio.h>
#include <string.h>
#include <sys/resource.h>
#include <time.h>
#include <unistd.h>

// NOLINTBEGIN(readability-identifier-naming)
int omp_get_thread_num(void);
void omp_set_max_active_levels(int levels);
// NOLINTEND(readability-identifier-naming)

static double Now(void) {
  struct timespec now;
  clock_gettime(CLOCK_MONOTONIC, &now);
  return (double)now.tv_sec * 1e9 + (double)now.tv_nsec;
}

// Returns how long the sleep really took, in nanoseconds.
static double Sleep(int ms) {
  const double start = Now();
  usleep(ms * 1000);
  return Now() - start;
}

// The default case. Each round has a parallel region of three threads, in which
// one works while the others wait, and then a serial part.
static void Rounds(void) {
  double serial = 0;
  double in_regions = 0;
  int sum = 0;
  for (int round = 0; round < 4; ++round) {
    const double start = Now();
#pragma omp parallel num_threads(3)  // region
    {
#pragma omp for schedule(dynamic)  // loop
      for (int i = 0; i < 30; ++i) {
#pragma omp atomic
        sum += i;
      }
#pragma omp single nowait
      Sleep(1);
#pragma omp barrier
      if (omp_get_thread_num() == 1) Sleep(10);
    }
    in_regions += Now() - start;
    serial += Sleep(50);
  }
  printf("%d %.0f %.0f\n", sum, in_regions, serial);
}

static void Tasks(void) {
  double in_tasks = 0;
#pragma omp parallel num_threads(2)
#pragma omp single
  for (int i = 0; i < 12; ++i) {
#pragma omp task
    {
      const double slept = Sleep(10);
#pragma omp atomic
      in_tasks += slept;
    }
  }
  omp_set_max_active_levels(2);
#pragma omp parallel num_threads(2)
  for (int i = 0; i < 5; ++i) {
#pragma omp parallel num_threads(2)
    Sleep(0);
  }
  printf("%.0f\n", in_tasks);
}

static void Teams(void) {
  for (int round = 0; round < 3; ++round) {
#pragma omp teams num_teams(2) thread_limit(2)
#pragma omp parallel num_threads(2)
    Sleep(1);
    Sleep(50);
  }
}

// The second thread is already running the task when the first reaches the
// taskwait.
static void Depend(void) {
  int started = 0;
#pragma omp parallel num_threads(2)
#pragma omp single
  {
#pragma omp task depend(out : started) shared(started)
    {
      __atomic_store_n(&started, 1, __ATOMIC_RELEASE);
      Sleep(20);
    }
    while (!__atomic_load_n(&started, __ATOMIC_ACQUIRE)) Sleep(1);
#pragma omp taskwait depend(in : started)
    Sleep(30);
  }
}

// The worker picks up the task while it waits at the region's final barrier.
static void DependAtBarrier(void) {
  int done = 0;
#pragma omp parallel num_threads(2)
  if (omp_get_thread_num() == 0) {
#pragma omp task shared(done)
    {
#pragma omp task depend(out : done) shared(done) if (0)
      __atomic_store_n(&done, 1, __ATOMIC_RELEASE);
    }
    while (!__atomic_load_n(&done, __ATOMIC_ACQUIRE)) Sleep(1);
    Sleep(50);
  }
}

// The thread that owns the taskgroup runs the short task, and then waits for
// the long one. Prints the time of that wait.
static void Group(void) {
  int started = 0;
  double waited = 0;
#pragma omp parallel num_threads(2)
#pragma omp single
  {
    double short_ended = 0;
#pragma omp taskgroup
    {
#pragma omp task shared(started)
      {
        __atomic_store_n(&started, 1, __ATOMIC_RELEASE);
        while (__atomic_load_n(&started, __ATOMIC_ACQUIRE) != 2) Sleep(1);
        Sleep(200);
      }
      while (!__atomic_load_n(&started, __ATOMIC_ACQUIRE)) Sleep(1);
#pragma omp task shared(started, short_ended)
      {
        __atomic_store_n(&started, 2, __ATOMIC_RELEASE);
        short_ended = Now();
      }
    }
    waited = Now() - short_ended;
  }
  printf("%.0f\n", waited);
}

// Nested regions on several threads at once. The inner regions reuse the
// runtime's teams, or are serialized.
static void Nested(void) {
  int visits = 0;
  omp_set_max_active_levels(2);
#pragma omp parallel num_threads(4)
  for (int i = 0; i < 1000; ++i) {
#pragma omp parallel num_threads(2) if (i % 10 != 0)
#pragma omp parallel num_threads(2) if (i % 10 != 0)
    __atomic_add_fetch(&visits, 1, __ATOMIC_RELAXED);
  }
  printf("%d\n", visits);
}

// Requests far more threads than the runtime provides, and prints the peak
// resident memory in KiB.
static void RequestTooManyThreads(void) {
#pragma omp parallel num_threads(1 << 24)
  Sleep(1);
  struct rusage usage;
  getrusage(RUSAGE_SELF, &usage);
  printf("%ld\n", usage.ru_maxrss);
}

int main(int argc, char** argv) {
  if (argc == 1) Rounds();
  if (argc > 1 && strcmp(argv[1], "tasks") == 0) Tasks();
  if (argc > 1 && strcmp(argv[1], "teams") == 0) Teams();
  if (argc > 1 && strcmp(argv[1], "depend") == 0) Depend();
  if (argc > 1 && strcmp(argv[1], "barrier") == 0) DependAtBarrier();
  if (argc > 1 && strcmp(argv[1], "group") == 0) Group();
  if (argc > 1 && strcmp(argv[1], "nested") == 0) Nested();
  if (argc > 1 && strcmp(argv[1], "greedy") == 0) RequestTooManyThreads();
  return 0;
}
