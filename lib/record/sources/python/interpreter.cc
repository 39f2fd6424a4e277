// Finds CPython in this process, and follows its lists of threads and frames.
#include "record/sources/python/interpreter.h"

#include <dlfcn.h>
#include <link.h>
#include <pthread.h>
#include <sys/syscall.h>

#include <atomic>
#include <cstring>
#include <memory>
#include <string>

#include "absl/algorithm/container.h"
#include "absl/strings/match.h"
#include "absl/strings/numbers.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_split.h"
#include "common/os/proc_file.h"
#include "common/os/thread_id.h"
#include "record/sources/stacks/memory.h"

namespace gpuprof::python {
namespace {

// For 64-bit builds with a GIL. The columns are the members of Layout.
constexpr Layout kLayouts[] = {
    {10, 176, 48, 24, 24, 32, 96, 0, 40, 104, 112, 120, 0, 48, 72},
    {11, 160, 56, 8, 48, 32, 56, 68, 72, 112, 128, 136, 184, 48, 72},
    {12, 144, 56, 0, 8, 0, 56, 70, 68, 112, 128, 136, 192, 40, 56},
    {13, 160, 0, 72, 8, 0, 56, 70, 68, 112, 128, 136, 200, 40, 56},
    {14, 160, 0, 72, 8, 0, 56, 74, 68, 112, 128, 136, 208, 40, 56}};
constexpr size_t kNextThreadOffset = 8;

constinit std::atomic<const Interpreter*> found_interpreter = nullptr;

template <typename Value>
std::optional<Value> ReadValue(uint64_t address) {
  Value value = {};
  const size_t size = stacks::CopyOwnMemory(common::ThisThreadId(), address,
                                            &value, sizeof(value));
  return size == sizeof(value) ? std::optional(value) : std::nullopt;
}

// Searches the calling thread's own struct for its id.
size_t FindTidInPthread() {
  constexpr size_t kMaxOffset = 2048;
  const std::string bytes = stacks::ReadOwnMemory(pthread_self(), kMaxOffset);
  const uint32_t tid = common::ThisThreadId();
  for (size_t at = 0; at + sizeof(tid) <= bytes.size(); at += sizeof(tid)) {
    if (std::memcmp(&bytes[at], &tid, sizeof(tid)) == 0) return at;
  }
  return 0;
}

}  // namespace

void PageReader::Reset(uint32_t tid, absl::string_view copy,
                       uint64_t copy_address) {
  tid_ = tid;
  ok_ = true;
  copy_ = copy.data();
  copy_bytes_ = copy.size() / sizeof(uint64_t) * sizeof(uint64_t);
  copy_address_ = copy_address;
  loads_ = 0;
  addresses_.fill(1);  // No page has this address.
}

uint64_t PageReader::Read(uint64_t address) {
  uint64_t word = 0;
  const uint64_t aligned = address / sizeof(word) * sizeof(word);
  if (aligned - copy_address_ < copy_bytes_) {
    std::memcpy(&word, copy_ + (aligned - copy_address_), sizeof(word));
  } else if (ok_) {
    const uint64_t page = aligned / kPageBytes * kPageBytes;
    size_t slot = absl::c_find(addresses_, page) - addresses_.begin();
    if (slot == kPages) {
      slot = loads_++ % kPages;
      addresses_[slot] = page;
      ok_ = stacks::CopyOwnMemory(tid_, page, pages_[slot].data(),
                                  kPageBytes) == kPageBytes;
    }
    if (ok_) std::memcpy(&word, &pages_[slot][aligned - page], sizeof(word));
  }
  return word >> (8 * (address - aligned));
}

const Interpreter* Interpreter::Found() { return found_interpreter; }

absl::StatusOr<const Interpreter*> Interpreter::Find() {
  if (const Interpreter* earlier = Found()) return earlier;
  bool has_all = true;
  const auto find = [&has_all]<typename T>(const char* symbol, T& out) {
    void* const address = dlsym(RTLD_DEFAULT, symbol);
    has_all &= address != nullptr;
    out = reinterpret_cast<T>(address);
  };
  const char* (*get_version)() = nullptr;
  find("Py_GetVersion", get_version);
  if (!has_all) {
    dlerror();  // The program must not see this error.
    return absl::NotFoundError("the program is not Python");
  }
  auto python = std::make_unique<Interpreter>();
  find("PyInterpreterState_Main", python->main_interpreter_);
  find("PyInterpreterState_ThreadHead", python->first_thread_);
  find("PyGILState_GetThisThreadState", python->own_thread_state_);
  find("Py_IsInitialized", python->is_initialized_);
  find("PyCode_Type", python->code_type_);
  find("PyUnicode_Type", python->text_type_);
  void* runtime = nullptr;
  find("_PyRuntime", runtime);
  dlerror();
  const absl::string_view version = get_version();
  for (const Layout& layout : kLayouts) {
    if (absl::StartsWith(version,
                         absl::StrCat("3.", layout.minor_version, "."))) {
      python->layout_ = &layout;
    }
  }
  if (!has_all || python->layout_ == nullptr ||
      absl::StrContains(version, "free-threading")) {
    return absl::UnimplementedError(
        "Python's stacks are read only from CPython 3.10 to 3.14 with a GIL");
  }
  Dl_info info = {};
  void* symbol = nullptr;
  if (dladdr1(runtime, &info, &symbol, RTLD_DL_SYMENT) != 0 &&
      symbol != nullptr) {
    python->runtime_ = reinterpret_cast<uint64_t>(runtime);
    python->runtime_bytes_ = static_cast<ElfW(Sym)*>(symbol)->st_size;
  }
  python->tid_in_pthread_ = FindTidInPthread();
  return found_interpreter = python.release();
}

uint64_t Interpreter::OwnThreadState() const { return own_thread_state_(); }

std::vector<Interpreter::Thread> Interpreter::Threads() const {
  constexpr size_t kMaxThreads = 4096;
  std::vector<Thread> threads;
  // Py_Finalize clears this flag long before it frees the interpreter.
  const uint64_t interpreter = is_initialized_() != 0 ? main_interpreter_() : 0;
  uint64_t state = interpreter == 0 ? 0 : first_thread_(interpreter);
  for (size_t count = 0; state != 0 && count < kMaxThreads; ++count) {
    const auto words = ReadValue<std::array<uint64_t, 24>>(state);
    if (!words) break;
    uint64_t tid = words->at(layout_->thread_id / sizeof(uint64_t));
    if (layout_->minor_version == 10) {
      tid = ReadValue<uint32_t>(tid + tid_in_pthread_).value_or(0);
    }
    if (tid != 0) threads.push_back({static_cast<uint32_t>(tid), state});
    state = (*words)[kNextThreadOffset / sizeof(uint64_t)];
  }
  return threads;
}

namespace {

// Returns an offset in bytes. Python 3.10 stores an index, and later versions
// an address.
int64_t InstructionOffset(int version, uint64_t stored,
                          uint64_t first_address) {
  return version == 10 ? int64_t{2} * static_cast<int32_t>(stored)
                       : static_cast<int64_t>(stored - first_address);
}

}  // namespace

// Each call of the interpreter loop leaves a mark on the native stack. Until
// 3.11 it is a CFrame: in 3.10 one for each frame, and in 3.11 one for each
// frame with `is_entry` and its callees. From 3.12 on it is an extra frame
// before the first one that the loop runs.
bool Interpreter::ReadStack(uint64_t thread_state, PageReader& memory,
                            RawStack& out) const {
  constexpr uint8_t kOwnedByGenerator = 1;
  constexpr uint8_t kOwnedByNativeStack = 3;
  uint8_t owner = 0;  // Only in 3.11, where it follows `is_entry`.
  const Layout& layout = *layout_;
  const int version = layout.minor_version;
  uint64_t c_frame =
      layout.c_frame == 0 ? 0 : memory.Read(thread_state + layout.c_frame);
  uint64_t frame =
      memory.Read((version == 11 || version == 12 ? c_frame : thread_state) +
                  layout.current_frame);
  out.size = 0;
  size_t marked = 0;  // The frames before this have their native_address.
  for (size_t visited = 0;
       frame != 0 && memory.ok() && visited < out.frames.size();
       ++visited, frame = memory.Read(frame + layout.caller)) {
    const uint64_t flags = memory.Read(frame + layout.entry_flag);
    const auto flag = static_cast<uint8_t>(flags);
    owner = static_cast<uint8_t>(flags >> 8);
    if (version >= 12 && flag >= kOwnedByNativeStack) {
      for (; marked < out.size; ++marked) {
        out.frames[marked].native_address = frame;
      }
      continue;
    }
    // 3.14 keeps flags in the low bits.
    const uint64_t code = memory.Read(frame + layout.code) & ~uint64_t{3};
    const uint64_t at = memory.Read(frame + layout.instruction);
    out.frames[out.size++] = {
        code, InstructionOffset(version, at, code + layout.instructions),
        version >= 12 ? UINT64_MAX : c_frame};
    if (c_frame != 0 && (version == 10 || (version == 11 && flag != 0))) {
      c_frame = memory.Read(c_frame + (version == 10 ? 8 : 16));
    }
  }
  out.is_cut = frame != 0;
  // A generator that yields during the read loses the link to its caller.
  const bool lacks_callers =
      !out.is_cut && out.size != 0 &&
      (version >= 12 ? marked < out.size
                     : version == 11 && owner == kOwnedByGenerator);
  if (memory.ok() && !lacks_callers) return true;
  out.size = 0;
  return false;
}

// The GIL is a struct in _PyRuntime that has the fields `last_holder` and
// `locked`, and shortly after them a condition variable. A waiting thread is in
// the system call futex on that variable.
std::optional<Interpreter::Thread> Interpreter::GilHolderFor(
    uint32_t tid, absl::Span<const Thread> threads) const {
  const std::vector<std::string> call = absl::StrSplit(
      common::ReadProcFile(absl::StrCat("/proc/self/task/", tid, "/syscall")),
      ' ');
  uint64_t futex = 0;
  if (call.size() < 2 || call[0] != absl::StrCat(SYS_futex) ||
      !absl::SimpleHexAtoi(call[1], &futex) ||
      futex - runtime_ >= runtime_bytes_) {
    return std::nullopt;
  }
  using Words = std::array<uint64_t, 10>;
  const Words before =
      ReadValue<Words>(futex / sizeof(uint64_t) * sizeof(uint64_t) -
                       sizeof(Words))
          .value_or(Words());
  for (size_t i = 0; i + 1 < before.size(); ++i) {
    const auto* holder = std::ranges::find(threads, before[i], &Thread::state);
    if (holder != threads.end() && holder->tid != tid &&
        static_cast<uint32_t>(before[i + 1]) == 1) {
      return *holder;
    }
  }
  return std::nullopt;
}

}  // namespace gpuprof::python
