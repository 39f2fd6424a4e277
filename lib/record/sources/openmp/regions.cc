#include "record/sources/openmp/regions.h"

#include <algorithm>
#include <new>
#include <utility>

#include "record/recorder/producer.h"
#include "record/recorder/styles.h"
#include "record/recorder/watchers.h"

namespace gpuprof::openmp {

namespace {

// One thread's part in one region.
struct alignas(64) Seat {
  void EndAll() {
    End(activity);
    End(work);
    End(task);
  }

  OpenRange task = 0;
  OpenRange work = 0;
  OpenRange activity = 0;
  OpenRange idle = 0;  // Afterwards.
  Region* region = nullptr;
  Seat* outer = nullptr;
  unsigned outer_unseated = 0;
  bool waits = false;
};

}  // namespace

struct Region {
  void Release() {
    if (--users != 0) return;
    delete[] seats;
    delete this;
  }

  uint64_t range;
  const void* code;
  unsigned size;
  Seat* seats;
  // The thread that began it, and the workers that have come.
  std::atomic<unsigned> users = 1;
};

namespace {

using recorder::EndRange;

// In place of a range: the thread has gone on, and wants none begun for it.
constexpr uint64_t kGone = UINT64_MAX;
// A program may ask for any number of threads, and leave the limit to the
// runtime.
constexpr unsigned kMaxSeats = 4096;

struct Thread {
  // Null outside any region, and in one that is not recorded.
  [[nodiscard]] Seat* Seated() const { return unseated == 0 ? seat : nullptr; }

  Seat* seat = nullptr;
  Seat* last_as_worker = nullptr;
  unsigned unseated = 0;  // Regions entered since, without a seat.
  bool in_league = false;
  // For constructs without a seat.
  OpenRange work = 0;
  OpenRange activity = 0;
};
constinit thread_local Thread thread;

void EndRegion(Region& region) {
  for (unsigned index = 1; index < region.size; ++index) {
    Seat& seat = region.seats[index];
    if (seat.region == nullptr) continue;
    seat.EndAll();
    const uint64_t idle = Begin("idle", nullptr);
    if (seat.idle.exchange(idle) == kGone) EndRange(idle);
  }
  EndRange(region.range);
  region.Release();
}

}  // namespace

uint64_t Begin(const char* construct, const void* code) {
  if (!recorder::WantsEvents()) return 0;
  return recorder::BeginRange(
      recorder::NameOfConstruct(format::LabelOrigin::kOpenMp, construct, code));
}

void End(OpenRange& range) { EndRange(range.exchange(0)); }

Region* BeginRegion(unsigned threads, const void* code) {
  const unsigned size = std::clamp(threads, 1U, kMaxSeats);
  auto* seats = new (std::nothrow) Seat[size];
  if (seats == nullptr) return nullptr;
  auto* region =
      new (std::nothrow) Region{Begin("parallel", code), code, size, seats};
  if (region == nullptr) delete[] seats;
  return region;
}

void BeginImplicitTask(Region* region, unsigned index) {
  StopIdling();
  if (region == nullptr || index >= region->size) {
    ++thread.unseated;
    return;
  }
  if (index != 0) ++region->users;
  Seat& seat = region->seats[index];
  seat.region = region;
  seat.outer = std::exchange(thread.seat, &seat);
  seat.outer_unseated = std::exchange(thread.unseated, 0);
  seat.task = Begin("implicit task", region->code);
}

bool& InLeague() { return thread.in_league; }

void LeaveSeat() {
  if (thread.unseated != 0) {
    --thread.unseated;
    return;
  }
  if (thread.seat == nullptr) return;
  Seat& seat = *std::exchange(thread.seat, thread.seat->outer);
  thread.unseated = seat.outer_unseated;
  seat.EndAll();
  if (&seat == seat.region->seats) {
    EndRegion(*seat.region);
  } else {
    StopIdling();
    thread.last_as_worker = &seat;
  }
}

void StopIdling() {
  if (Seat* last = std::exchange(thread.last_as_worker, nullptr)) {
    EndRange(last->idle.exchange(kGone));
    last->region->Release();
  }
}

bool IsInAnyRegion() { return thread.seat != nullptr || thread.unseated != 0; }

bool ImplicitTaskWaits() {
  return thread.Seated() != nullptr && thread.seat->waits;
}

void SetImplicitTaskWaits(bool waits) {
  if (thread.Seated() != nullptr) thread.seat->waits = waits;
}

OpenRange& Work() {
  return thread.Seated() != nullptr ? thread.seat->work : thread.work;
}

OpenRange& Activity() {
  return thread.Seated() != nullptr ? thread.seat->activity : thread.activity;
}

// Without a seat, nobody would end a worker's last wait in time.
void BeginWait(const char* name, const void* code) {
  if (thread.Seated() != nullptr) {
    thread.seat->activity = Begin(name, OrRegion(code));
  }
}

const void* OrRegion(const void* code) {
  return code == nullptr && thread.Seated() != nullptr
             ? thread.seat->region->code
             : code;
}

}  // namespace gpuprof::openmp
