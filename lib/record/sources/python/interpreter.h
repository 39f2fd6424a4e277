// Reads the threads and call stacks of the CPython interpreter in this process,
// without the GIL and without running Python code. The interpreter changes its
// data meanwhile, so every read is a system call that fails instead of
// crashing, and CodeTable (code_table.h) validates what was read.
#ifndef GPUPROF_LIB_RECORD_SOURCES_PYTHON_INTERPRETER_H_
#define GPUPROF_LIB_RECORD_SOURCES_PYTHON_INTERPRETER_H_

#include <array>
#include <cstdint>
#include <optional>
#include <vector>

#include "absl/status/statusor.h"
#include "absl/strings/string_view.h"
#include "absl/types/span.h"

namespace gpuprof::python {

// The byte offsets of the fields that gpuprof reads, in one minor version of
// CPython. tests/e2e/test_python_stacks.py compares the results with py-spy's.
struct Layout {
  int minor_version;
  // In PyThreadState.
  uint16_t thread_id;      // `native_thread_id`. In 3.10 it is a pthread_t.
  uint16_t c_frame;        // `cframe`, until 3.12.
  uint16_t current_frame;  // In the CFrame if there is one, except in 3.10.
  // In a frame.
  uint16_t caller;
  uint16_t code;
  uint16_t instruction;  // A pointer. In 3.10 it is an index.
  uint16_t entry_flag;   // `is_entry` in 3.11, and `owner` from 3.12 on.
  // In PyCodeObject.
  uint16_t first_line;
  uint16_t file;
  uint16_t function;
  uint16_t line_table;
  uint16_t instructions;
  // The sizes of PyASCIIObject and PyCompactUnicodeObject.
  uint16_t ascii_text;
  uint16_t compact_text;
};

struct RawFrame {
  bool operator==(const RawFrame&) const = default;

  uint64_t code;        // The address of a PyCodeObject.
  int64_t instruction;  // The byte offset in its bytecode. It may be negative.
  // An address in the native frame of the interpreter loop that runs this
  // frame.
  uint64_t native_address;
};

// Trivially copyable, so that a signal handler can fill it in place.
struct RawStack {
  [[nodiscard]] absl::Span<const RawFrame> innermost_first() const {
    return {frames.data(), size};
  }

  size_t size;
  bool is_cut;  // The outer frames did not fit.
  std::array<RawFrame, 512> frames;
};

// Reads words through a few cached pages. Async-signal-safe.
class PageReader {
 public:
  // Forgets the pages. `tid` is a live thread. `copy` is an existing copy of
  // the memory at `copy_address`.
  void Reset(uint32_t tid, absl::string_view copy = {},
             uint64_t copy_address = 0);
  // Returns the aligned word that contains `address`, shifted so that the byte
  // at `address` is lowest. After a failure, ok() is false.
  uint64_t Read(uint64_t address);
  [[nodiscard]] bool ok() const { return ok_; }

 private:
  static constexpr size_t kPageBytes = 4096;
  static constexpr size_t kPages = 4;

  uint32_t tid_;
  bool ok_;
  const char* copy_;
  size_t copy_bytes_;
  uint64_t copy_address_;
  size_t loads_;
  std::array<uint64_t, kPages> addresses_;
  std::array<std::array<char, kPageBytes>, kPages> pages_;
};

class Interpreter {
 public:
  struct Thread {
    uint32_t tid = 0;
    uint64_t state = 0;  // The address of its PyThreadState.
  };

  // Looks for CPython in the process. Fails with NotFound if there is none, and
  // with Unimplemented for a version whose layout is unknown.
  static absl::StatusOr<const Interpreter*> Find();
  // The result of an earlier Find(), or null. Async-signal-safe.
  static const Interpreter* Found();

  // The threads of the main interpreter.
  [[nodiscard]] std::vector<Thread> Threads() const;
  // The calling thread's state, or zero. Async-signal-safe.
  [[nodiscard]] uint64_t OwnThreadState() const;
  // Returns false, and leaves `out` empty, if the frames could not be followed.
  // Async-signal-safe.
  bool ReadStack(uint64_t thread_state, PageReader& memory,
                 RawStack& out) const;
  // If the thread `tid` is waiting for the GIL, returns the one of `threads`
  // that holds it.
  [[nodiscard]] std::optional<Thread> GilHolderFor(
      uint32_t tid, absl::Span<const Thread> threads) const;

  [[nodiscard]] const Layout& layout() const { return *layout_; }
  // The addresses of PyCode_Type and PyUnicode_Type.
  [[nodiscard]] uint64_t code_type() const { return code_type_; }
  [[nodiscard]] uint64_t text_type() const { return text_type_; }
  // An address in the binary that contains the interpreter.
  [[nodiscard]] uint64_t address_in_binary() const {
    return reinterpret_cast<uint64_t>(main_interpreter_);
  }

 private:
  const Layout* layout_ = nullptr;
  // PyInterpreterState_Main, PyGILState_GetThisThreadState and
  // Py_IsInitialized.
  uint64_t (*main_interpreter_)() = nullptr;
  uint64_t (*own_thread_state_)() = nullptr;
  int (*is_initialized_)() = nullptr;
  uint64_t (*first_thread_)(uint64_t) = nullptr;
  uint64_t code_type_ = 0;
  uint64_t text_type_ = 0;
  // The variable _PyRuntime, which contains the GIL.
  uint64_t runtime_ = 0;
  uint64_t runtime_bytes_ = 0;
  size_t tid_in_pthread_ = 0;  // An offset in glibc's struct pthread.
};

}  // namespace gpuprof::python

#endif  // GPUPROF_LIB_RECORD_SOURCES_PYTHON_INTERPRETER_H_
