// Samples one thread's user-mode CPU time with a Linux perf event
// (PERF_COUNT_SW_TASK_CLOCK). At each sample the event either sends a signal to
// the thread, or has the kernel copy the thread's registers and stack into a
// ring buffer, which DrainRing decodes.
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
#include "record/sources/stacks/kernel_time.h"

namespace gpuprof::stacks {
namespace {

constexpr size_t kRingBytes = size_t{2} << 20;

// kRegisterMask selects the registers that a sample holds. PerfRegisterIndex
// maps a DWARF register number to the register's position in a sample. The bits
// are those of <asm/perf_regs.h>: on x86-64, 0-8 are ax to ip and 16-23 are r8
// to r15; on AArch64, 0-32 are x0 to x30, sp and pc.
#ifdef __x86_64__
constexpr uint64_t kRegisterMask = 0xFF01FF;
constexpr size_t kPcIndex = 8;
size_t PerfRegisterIndex(size_t number) {
  constexpr std::array<size_t, kNumRegisters> kIndices = {
      0, 3, 2, 1, 4, 5, 6, 7, 9, 10, 11, 12, 13, 14, 15, 16, kPcIndex};
  return kIndices[number];
}
#else
constexpr uint64_t kRegisterMask = 0x1FFFFFFFF;
constexpr size_t kPcIndex = 32;
size_t PerfRegisterIndex(size_t number) { return number; }
#endif

// The start of a PERF_RECORD_SAMPLE. It is followed by `stack_size` bytes of
// stack, and then by the number of those bytes that the kernel could read.
struct SampleRecord {
  perf_event_header header;
  int64_t time_ns;
  uint64_t abi;
  std::array<uint64_t, std::popcount(kRegisterMask)> registers;
  uint64_t stack_size;
};

// A PERF_RECORD_LOST.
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
                                           perf_event_attr attr,
                                           size_t ring_bytes) {
  const int64_t now_ns = common::NowNs();
  attr.size = PERF_ATTR_SIZE_VER3;
  attr.type = PERF_TYPE_SOFTWARE;
  attr.config = PERF_COUNT_SW_TASK_CLOCK;
  attr.sample_period = PerfEventPeriod(interval_ns);
  attr.exclude_kernel = 1;
  attr.exclude_hv = 1;
  const auto event = static_cast<int>(
      syscall(SYS_perf_event_open, &attr, tid, -1, -1, PERF_FLAG_FD_CLOEXEC));
  if (event < 0) return nullptr;
  const absl::Cleanup closer = [event] { close(event); };
  const f_owner_ex owner = {F_OWNER_TID, static_cast<pid_t>(tid)};
  // Without a ring buffer, make each overflow send kSignal to the thread.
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

std::unique_ptr<PerfEvent> PerfEvent::WithSignal(uint32_t tid,
                                                 int64_t interval_ns) {
  return Open(tid, interval_ns, {}, 0);
}

std::unique_ptr<PerfEvent> PerfEvent::WithRing(uint32_t tid,
                                               int64_t interval_ns) {
  perf_event_attr attr = {};
  attr.sample_type =
      PERF_SAMPLE_TIME | PERF_SAMPLE_REGS_USER | PERF_SAMPLE_STACK_USER;
  attr.sample_regs_user = kRegisterMask;
  attr.sample_stack_user = kStackBytes;
  attr.use_clockid = 1;
  attr.clockid = CLOCK_MONOTONIC;
  return Open(tid, interval_ns, attr, kRingBytes);
}

size_t PerfEvent::MaxRings() {
  constexpr size_t kMaxRings = 16;
  // Ring buffers are locked memory. The kernel charges the first 516 KiB per
  // core (perf_event_mlock_kb) to a count that all processes of the user share,
  // and only the rest to this process. Use no ring buffers unless that shared
  // amount also fits in a quarter of RLIMIT_MEMLOCK.
  const size_t user_bytes = (size_t{516} << 10) * sysconf(_SC_NPROCESSORS_ONLN);
  rlimit locked = {};
  cpu_set_t cores;
  if (getrlimit(RLIMIT_MEMLOCK, &locked) != 0 ||
      locked.rlim_cur / 4 < user_bytes ||
      sched_getaffinity(0, sizeof(cores), &cores) != 0) {
    return 0;
  }
  // Use at most a quarter of RLIMIT_MEMLOCK, and one ring buffer per core.
  return std::min<size_t>({kMaxRings, locked.rlim_cur / 4 / kRingBytes,
                           static_cast<size_t>(CPU_COUNT(&cores))});
}

void PerfEvent::Read(uint64_t pos, void* to, size_t size) const {
  const char* ring = static_cast<const char*>(mapping_) + getpagesize();
  pos %= ring_bytes_;
  const size_t first = std::min<size_t>(size, ring_bytes_ - pos);
  std::memcpy(to, ring + pos, first);
  std::memcpy(static_cast<char*>(to) + first, ring, size - first);
}

bool PerfEvent::ReadSample(uint64_t pos, Snapshot& out) const {
  SampleRecord sample = {};
  Read(pos, &sample, sizeof(sample));
  // The time is checked because in a time namespace, perf's CLOCK_MONOTONIC
  // differs from that of the process.
  if (sample.abi != PERF_SAMPLE_REGS_ABI_64 ||
      sample.stack_size != kStackBytes || sample.time_ns < opened_ns_ ||
      sample.time_ns > common::NowNs()) {
    return false;
  }
  out.time_ns = sample.time_ns;
  out.tid = tid_;
  out.count = 1;
  for (size_t i = 0; i < kNumRegisters; ++i) {
    out.registers.values[i] = sample.registers[PerfRegisterIndex(i)];
  }
  out.registers.pc = sample.registers[kPcIndex];
  uint64_t valid_bytes = 0;
  Read(pos + sizeof(sample) + kStackBytes, &valid_bytes, sizeof(valid_bytes));
  out.stack_address = out.registers.values[kStackPointer];
  out.stack_bytes = std::min<uint64_t>(valid_bytes, kStackBytes);
  Read(pos + sizeof(sample), out.stack.data(), out.stack_bytes);
  return true;
}

uint64_t PerfEvent::DrainRing(absl::FunctionRef<void(const Snapshot&)> visit) {
  auto& page = *static_cast<perf_event_mmap_page*>(mapping_);
  const uint64_t end =
      std::atomic_ref(page.data_head).load(std::memory_order_acquire);
  if (end == page.data_tail) return 0;
  if (snapshot_ == nullptr) {
    snapshot_ = std::make_unique_for_overwrite<Snapshot>();
  }
  uint64_t lost = 0;
  // Every record is first read as a LostRecord, which begins with the common
  // header.
  LostRecord record = {};
  for (uint64_t pos = page.data_tail; pos < end; pos += record.header.size) {
    Read(pos, &record, sizeof(record));
    if (record.header.type == PERF_RECORD_LOST) lost += record.count;
    if (record.header.type != PERF_RECORD_SAMPLE) continue;
    if (ReadSample(pos, *snapshot_)) {
      visit(*snapshot_);
    } else {
      ++lost;
    }
  }
  std::atomic_ref(page.data_tail).store(end, std::memory_order_release);
  return lost;
}

}  // namespace gpuprof::stacks
