#include "record/sources/stacks/perf_event.h"

#include <fcntl.h>
#include <sched.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <atomic>
#include <bit>
#include <cstring>

#include "absl/cleanup/cleanup.h"
#include "common/clock/ticks.h"
#include "record/sources/stacks/kernel_share.h"

namespace gpuprof::stacks {
namespace {

constexpr size_t kRingBytes = size_t{2} << 20;

// Which of perf's registers to ask for, and where each of DWARF's then stands.
#ifdef __x86_64__
constexpr uint64_t kRegisterMask = 0xFF01FF;
constexpr size_t kPlaceOfPc = 8;
size_t PlaceOfRegister(size_t number) {
  constexpr std::array<size_t, kRegisters> kPlaces = {
      0, 3, 2, 1, 4, 5, 6, 7, 9, 10, 11, 12, 13, 14, 15, 16, kPlaceOfPc};
  return kPlaces[number];
}
#else
constexpr uint64_t kRegisterMask = 0x1FFFFFFFF;
constexpr size_t kPlaceOfPc = 32;
size_t PlaceOfRegister(size_t number) { return number; }
#endif

// The stack follows, and then how much of it the kernel could read.
struct SampleHead {
  perf_event_header header;
  int64_t time_ns;
  uint64_t abi;
  std::array<uint64_t, std::popcount(kRegisterMask)> registers;
  uint64_t room;
};

struct LostRecord {
  perf_event_header header;
  uint64_t id;
  uint64_t count;
};

}  // namespace

PerfEvent::PerfEvent(uint32_t tid, void* mapping, size_t ring_bytes)
    : tid_(tid), mapping_(mapping), ring_bytes_(ring_bytes) {}

PerfEvent::~PerfEvent() { munmap(mapping_, getpagesize() + ring_bytes_); }

std::unique_ptr<PerfEvent> PerfEvent::Open(uint32_t tid, int64_t interval_ns,
                                           perf_event_attr wanted,
                                           size_t ring_bytes) {
  const int64_t now_ns = common::NowNs();
  wanted.size = PERF_ATTR_SIZE_VER3;
  wanted.type = PERF_TYPE_SOFTWARE;
  wanted.config = PERF_COUNT_SW_TASK_CLOCK;
  wanted.sample_period = PeriodOfEvent(interval_ns);
  wanted.exclude_kernel = 1;
  wanted.exclude_hv = 1;
  const auto event = static_cast<int>(
      syscall(SYS_perf_event_open, &wanted, tid, -1, -1, PERF_FLAG_FD_CLOEXEC));
  if (event < 0) return nullptr;
  const absl::Cleanup closer = [event] { close(event); };
  const f_owner_ex owner = {F_OWNER_TID, static_cast<pid_t>(tid)};
  if (ring_bytes == 0 && (fcntl(event, F_SETOWN_EX, &owner) != 0 ||
                          fcntl(event, F_SETSIG, kSignal) != 0 ||
                          fcntl(event, F_SETFL, O_ASYNC) != 0)) {
    return nullptr;
  }
  void* mapping = mmap(nullptr, getpagesize() + ring_bytes,
                       PROT_READ | PROT_WRITE, MAP_SHARED, event, 0);
  if (mapping == MAP_FAILED) return nullptr;
  std::unique_ptr<PerfEvent> opened(new PerfEvent(tid, mapping, ring_bytes));
  opened->opened_ns_ = now_ns;
  return opened;
}

std::unique_ptr<PerfEvent> PerfEvent::Signalling(uint32_t tid,
                                                 int64_t interval_ns) {
  return Open(tid, interval_ns, {}, 0);
}

std::unique_ptr<PerfEvent> PerfEvent::WithRing(uint32_t tid,
                                               int64_t interval_ns) {
  perf_event_attr wanted = {};
  wanted.sample_type =
      PERF_SAMPLE_TIME | PERF_SAMPLE_REGS_USER | PERF_SAMPLE_STACK_USER;
  wanted.sample_regs_user = kRegisterMask;
  wanted.sample_stack_user = kCopiedBytes;
  wanted.use_clockid = 1;
  wanted.clockid = CLOCK_MONOTONIC;
  return Open(tid, interval_ns, wanted, kRingBytes);
}

size_t PerfEvent::MostRings() {
  constexpr size_t kEnough = 16;
  // The first 516 KiB for each core are charged to the user, not the process.
  const size_t of_user = (size_t{516} << 10) * sysconf(_SC_NPROCESSORS_ONLN);
  rlimit locked = {};
  cpu_set_t cores;
  if (getrlimit(RLIMIT_MEMLOCK, &locked) != 0 ||
      locked.rlim_cur / 4 < of_user ||
      sched_getaffinity(0, sizeof(cores), &cores) != 0) {
    return 0;
  }
  return std::min<size_t>({kEnough, locked.rlim_cur / 4 / kRingBytes,
                           static_cast<size_t>(CPU_COUNT(&cores))});
}

void PerfEvent::Read(uint64_t at, void* to, size_t size) const {
  const char* ring = static_cast<const char*>(mapping_) + getpagesize();
  at %= ring_bytes_;
  const size_t first = std::min<size_t>(size, ring_bytes_ - at);
  std::memcpy(to, ring + at, first);
  std::memcpy(static_cast<char*>(to) + first, ring, size - first);
}

bool PerfEvent::ReadSample(uint64_t at, Snapshot& out) const {
  SampleHead head = {};
  Read(at, &head, sizeof(head));
  // In a time namespace, perf's clock is not the process's.
  if (head.abi != PERF_SAMPLE_REGS_ABI_64 || head.room != kCopiedBytes ||
      head.time_ns < opened_ns_ || head.time_ns > common::NowNs()) {
    return false;
  }
  out.time_ns = head.time_ns;
  out.tid = tid_;
  out.count = 1;
  for (size_t i = 0; i < kRegisters; ++i) {
    out.registers.values[i] = head.registers[PlaceOfRegister(i)];
  }
  out.registers.pc = head.registers[kPlaceOfPc];
  uint64_t filled = 0;
  Read(at + sizeof(head) + kCopiedBytes, &filled, sizeof(filled));
  out.stack_address = out.registers.values[kStackPointer];
  out.stack_bytes = std::min<uint64_t>(filled, kCopiedBytes);
  Read(at + sizeof(head), out.stack.data(), out.stack_bytes);
  return true;
}

uint64_t PerfEvent::TakeRing(absl::FunctionRef<void(const Snapshot&)> take) {
  auto& page = *static_cast<perf_event_mmap_page*>(mapping_);
  const uint64_t end =
      std::atomic_ref(page.data_head).load(std::memory_order_acquire);
  if (end == page.data_tail) return 0;
  if (snapshot_ == nullptr) {
    snapshot_ = std::make_unique_for_overwrite<Snapshot>();
  }
  uint64_t lost = 0;
  LostRecord record = {};
  for (uint64_t at = page.data_tail; at < end; at += record.header.size) {
    Read(at, &record, sizeof(record));
    if (record.header.type == PERF_RECORD_LOST) lost += record.count;
    if (record.header.type != PERF_RECORD_SAMPLE) continue;
    if (ReadSample(at, *snapshot_)) {
      take(*snapshot_);
    } else {
      ++lost;
    }
  }
  std::atomic_ref(page.data_tail).store(end, std::memory_order_release);
  return lost;
}

}  // namespace gpuprof::stacks
