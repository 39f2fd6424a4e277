// annotated CASE [NUMBER]: records one of the cases below, for the tests of
// named arguments, work, domains, requests, metadata, sessions and the last
// step.
//
// The clock moves only in Spend(), so that the tests know every duration. With
// a sanitizer, which has its own clock_gettime, the times mean nothing.
#include <sys/syscall.h>
#include <unistd.h>

#include <atomic>
#include <cmath>
#include <cstdlib>
#include <ctime>
#include <functional>
#include <gpuprof/gpuprof.hpp>
#include <iostream>
#include <map>
#include <numeric>
#include <optional>
#include <string>
#include <thread>
#include <vector>

namespace {

using gpuprof::arg;
using gpuprof::request;

std::atomic<int64_t> now_ns = 0;
int number = 0;  // NUMBER on the command line.

void Spend(int64_t us) { now_ns += us * 1000; }

GPUPROF_DOMAIN(solver, "solver", 3);
GPUPROF_DOMAIN(io, "io", 9);

// 10 cycles. Level L takes 100 >> L us to smooth, and has 8000 >> L bytes.
void Multigrid() {
  gpuprof::set_metadata("deck", "sedov.in");
  for (int cycle = 0; cycle < 10; ++cycle) {
    GPUPROF_SCOPE("cycle", cycle);  // cycle
    for (int level = 0; level < 3; ++level) {
      GPUPROF_SCOPE("grid", arg("level", level), arg("dt", 0.1F),
                    arg("solver", cycle < 4 ? "cg" : "=gm<b>res"));
      GPUPROF_MARK("visit", arg("first", cycle == 0));
      GPUPROF_SCOPE("smooth", gpuprof::bytes(8000 >> level),
                    gpuprof::flops<double>(1e6));
      // The scopes are open across the end of a chunk.
      if (cycle == 5) gpuprof::flush();
      Spend(100 >> level);
    }
  }
  gpuprof::Range output("output", {gpuprof::items(30), arg("level", 1)});
  gpuprof::flush();
  Spend(60);
}

// 200 requests in pairs. Each is parsed for 10 us, queued for 20 us, decoded in
// a batch of 40 us on another thread, and answered in 5 us. One pair is queued
// for 500 us longer, and a further request never ends.
void Serve() {
  for (int64_t first = 0; first < 200; first += 2) {
    const std::vector<int64_t> ids = {first, first + 1};
    std::vector<gpuprof::Range> ranges;
    ranges.reserve(ids.size());
    for (const int64_t id : ids) {
      ranges.emplace_back(gpuprof::Range("GET", {request(id)}));
    }
    for (const int64_t id : ids) {
      GPUPROF_SCOPE("parse", request(id));
      Spend(10);
    }
    Spend(first == 70 ? 520 : 20);
    std::thread([&] {
      {
        GPUPROF_SCOPE("decode", gpuprof::requests(ids));
        Spend(40);
      }
      for (const int64_t id : ids) {
        GPUPROF_SCOPE("answer", request(id));
        Spend(5);
      }
      ranges.clear();
    }).join();
  }
  const gpuprof::Range unfinished("GET", {request(1000)});
  gpuprof::stop();
}

void OddValues() {
  std::vector<int64_t> ids(1024);
  std::iota(ids.begin(), ids.end(), INT64_MAX - 1024);
  GPUPROF_SCOPE("odd", arg("text", std::string(600, 'x')), arg("nan", NAN),
                arg("bytes", -1), arg("empty", ""), arg("lines", "a\nb\xff"),
                arg("min", INT64_MIN), gpuprof::requests(ids));
  ids.push_back(0);
  GPUPROF_MARK("too many", gpuprof::requests(ids));
  Spend(1);
}

// One call site passes other keys each time, and an array without a NUL.
void ChangingKeys() {
  static constexpr char kKeys[8][8] = {"k0", "k1", "k2", "k3",
                                       "k4", "k5", "k6"};
  for (const auto& [a, b] : {std::pair(0, 6), {0, 6}, {1, 1}}) {
    GPUPROF_SCOPE("keys", arg(kKeys[a], 1), arg(kKeys[b], 2));
  }
  const struct {
    char tag[2] = {'o', 'k'};
    char next[2] = "x";
  } unterminated;
  GPUPROF_MARK("tag", arg("tag", unterminated.tag));
}

void Domains() {
  GPUPROF_SCOPE("plain");
  GPUPROF_SCOPE_IN(solver, 1, "solve");
  GPUPROF_SCOPE_IN(solver, 2, "smooth", arg("evaluations", ++number));
  GPUPROF_SCOPE_IN(solver, 4, "not compiled");
  GPUPROF_SCOPE_IN(io, 1, "read");
  GPUPROF_MARK_IN(io, 2, "seek");
  GPUPROF_COUNTER_IN(io, 2, "offset", 7);
}

// Runs Domains() once for each line of input, and prints how often the argument
// of "smooth" has been evaluated.
void DomainsOnRequest() {
  for (std::string line; std::getline(std::cin, line);) {
    Domains();
    std::cout << number << std::endl;  // NOLINT(performance-avoid-endl)
  }
}

struct Dense {
  static void Apply() { GPUPROF_FUNCTION(); }  // dense
};
template <typename T>
struct Sparse {
  Sparse() { GPUPROF_FUNCTION(); }
  void operator()(const std::function<void(int)>& /*unused*/ = {}) const {
    GPUPROF_FUNCTION();
  }  // NOLINT
  static std::map<int, T> Apply() {
    GPUPROF_FUNCTION_IN(solver, 1);
    return {};
  }
};

void Functions() {
  Dense::Apply();
  Sparse<float>::Apply();
  Sparse<std::vector<int>>::Apply();
  Sparse<int>()();
}

// 60 steps of 100 us, and then a shutdown that is no part of a step.
void Steps() {
  for (int step = 0; step < 60; ++step) {
    GPUPROF_STEP();
    GPUPROF_SCOPE("solve");
    Spend(100);
  }
  gpuprof::flush();
  GPUPROF_SCOPE("shutdown");
  Spend(number);
}

// 5 steps of 100 us. A pause and the same scope follow the loop's last mark.
void StepsThenMore() {
  const auto solve = [] {
    GPUPROF_SCOPE("solve");
    Spend(100);
  };
  for (int step = 0; step < 5; ++step) {
    GPUPROF_STEP();
    solve();
  }
  GPUPROF_STEP();
  Spend(number);
  solve();
}

void StepsWithoutScopes() {
  for (int step = 0; step < 60; ++step) {
    GPUPROF_STEP();
    Spend(100);
  }
  Spend(number);
}

// The rank's "solve" takes (rank + 1) ms, twice.
void Totals() {
  const char* rank = std::getenv("OMPI_COMM_WORLD_RANK");
  for (int i = 0; i < 2; ++i) {
    GPUPROF_SCOPE("solve");
    Spend(int64_t{1000} * (rank == nullptr ? 0 : std::stoi(rank)));
    GPUPROF_SCOPE_IN(io, 1, "read");
    Spend(600);
    gpuprof::Range("halo").end();
    Spend(400);
  }
  for (const gpuprof::Total& total : gpuprof::totals()) {
    std::cout << total.domain << ' ' << total.name << ' ' << total.count << ' '
              << total.total_ns << '\n';
  }
}

void OverlappingSessions() {
  std::optional<gpuprof::Session> first(std::in_place);
  std::optional<gpuprof::Session> second(std::in_place);
  if (!first->status().ok() || !second->status().ok()) std::exit(1);
  first.reset();
  GPUPROF_MARK("after the first");
  second.reset();
  GPUPROF_MARK("after the second");
  gpuprof::start();
  first.emplace();
  first.reset();
  GPUPROF_MARK("after a session inside start()");
  gpuprof::stop();
}

}  // namespace

#ifdef MANUAL_CLOCK
// NOLINTNEXTLINE(readability-inconsistent-declaration-parameter-name)
extern "C" int clock_gettime(clockid_t clock, timespec* time) noexcept {
  if (clock != CLOCK_MONOTONIC || now_ns == 0) {
    return static_cast<int>(syscall(SYS_clock_gettime, clock, time));
  }
  const int64_t ns = now_ns;
  *time = {ns / 1'000'000'000, ns % 1'000'000'000};
  return 0;
}
#endif

int main(int argc, char** argv) {
  const std::map<std::string, void (*)()> cases = {
      {"multigrid", Multigrid},
      {"serve", Serve},
      {"odd", OddValues},
      {"domains", Domains},
      {"domains-on-request", DomainsOnRequest},
      {"functions", Functions},
      {"steps", Steps},
      {"steps-then-more", StepsThenMore},
      {"keys", ChangingKeys},
      {"bare-steps", StepsWithoutScopes},
      {"totals", Totals},
      {"sessions", OverlappingSessions}};
  if (argc < 2 || !cases.contains(argv[1])) return 2;
  if (argc > 2) number = std::stoi(argv[2]);
  timespec real = {};
  clock_gettime(CLOCK_MONOTONIC, &real);
  // Start ahead of the real clock, which the kernel uses for timeouts.
  now_ns = (real.tv_sec + 3600) * 1'000'000'000;
  const bool starts = std::getenv("GPUPROF_START") == nullptr &&
                      std::string(argv[1]) != "sessions";
  if (starts) gpuprof::start();
  cases.at(argv[1])();
}
