// gpuprof's C++17 API, an inline wrapper of the C API. gpuprof.h has the macros
// and the full contract of each function, and docs/api.md is the guide.
//
// Any thread may call any function, but none is async-signal-safe. One Session
// or Range object must not be modified by two threads at once. Errors are
// returned as a Status. Nothing throws, except std::bad_alloc from the
// functions that return a std::string or a std::vector.
#ifndef GPUPROF_GPUPROF_HPP_
#define GPUPROF_GPUPROF_HPP_

#include <cstddef>
#include <initializer_list>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "gpuprof/gpuprof.h"
#include "gpuprof/options.hpp"

// NOLINTBEGIN(readability-identifier-naming): spelt like the standard library.
namespace gpuprof {  // NOLINT(modernize-concat-nested-namespaces): C++17
// The two inline namespaces let one program mix source files that are compiled
// with and without GPUPROF_DISABLE.
#ifdef GPUPROF_DISABLE
inline namespace v2_disabled {
#else
inline namespace v2 {
#endif

// The result of a call. A failure is also printed once on standard error,
// unless Options::quiet is set.
class Status {
 public:
  Status() noexcept : status_{GPUPROF_OK, ""} {}
  explicit Status(const gpuprof_status& status) noexcept : status_(status) {}

  [[nodiscard]] bool ok() const noexcept { return status_.code == GPUPROF_OK; }
  [[nodiscard]] gpuprof_code code() const noexcept { return status_.code; }
  // A description of the failure, or "" on success.
  [[nodiscard]] std::string message() const { return status_.message; }

 private:
  gpuprof_status status_;
};

// Starts recording with the default options, which GPUPROF_* environment
// variables override. Fails with GPUPROF_WRONG_STATE if already recording.
// After a failure the program can simply continue.
inline Status start() noexcept { return Status(gpuprof_start(nullptr, 0)); }

// Converts `options` to the form of the C API, and returns start(pairs, count).
template <typename Start>
Status DetailWithOptions([[maybe_unused]] const Options& options,
                         [[maybe_unused]] Start start) noexcept {
#ifdef GPUPROF_DISABLE
  return {};
#else
#ifdef __cpp_exceptions
  try {
#endif
    std::vector<std::string> values;
    std::vector<gpuprof_option> pairs;
    detail::ForEachOption(options, [&](const char* name, const auto& value) {
      values.push_back(detail::OptionText(value));
      pairs.push_back({name, nullptr});
    });
    for (std::size_t i = 0; i < pairs.size(); ++i) {
      pairs[i].value = values[i].c_str();
    }
    return Status(start(pairs.data(), pairs.size()));
#ifdef __cpp_exceptions
  } catch (...) {
    return Status({GPUPROF_SYSTEM_ERROR, "out of memory"});
  }
#endif
#endif
}

// Like start(), with `options` instead of the defaults. The options are copied.
inline Status start(const Options& options) noexcept {
  return DetailWithOptions(options, gpuprof_start);
}

// Stops recording, and blocks until everything is written or Options::disk_wait
// expires. It is harmless to call when not recording.
inline Status stop() noexcept { return Status(gpuprof_stop()); }

// Blocks until everything recorded so far is written or Options::disk_wait
// expires, and keeps recording.
inline Status flush() noexcept { return Status(gpuprof_flush()); }

// Saves the trace so far, or the ring buffer, as a new file, and blocks until
// it is written. `path` follows the rules of Options::output, which is used if
// `path` is empty. An existing file is never replaced; output_path() gives the
// name that was chosen.
inline Status snapshot(const std::string& path) noexcept {
  return Status(gpuprof_snapshot(path.c_str()));
}

// Whether events are being recorded now. Costs one relaxed atomic load.
inline bool is_recording() noexcept { return gpuprof_is_recording() != 0; }

// Returns the path of the latest trace or snapshot, or "" if there is none.
inline std::string output_path() {
  std::string path(4096, '\0');  // PATH_MAX
  path.resize(gpuprof_output_path(path.data(), path.size()));
  return path;
}

// Sets the name of the calling thread in traces. May be called before start().
// The name is copied.
inline void set_thread_name(std::string_view name) noexcept {
  gpuprof_set_thread_name(name.data(), name.size());
}

// Describes the run, as in set_metadata("commit", "9f37045"). May be called
// before start(). A later value replaces an earlier one.
inline Status set_metadata(const std::string& key,
                           const std::string& value) noexcept {
  return Status(gpuprof_set_metadata(key.c_str(), value.c_str()));
}

// The scopes and ranges of one name that have ended so far, in all threads.
using Total = gpuprof_total;

// Returns the totals of this process, largest total time first.
inline std::vector<Total> totals() {
  std::vector<Total> all;
  for (std::size_t count = 64; count > all.size();) {
    all.resize(count);
    count = gpuprof_totals(all.data(), all.size());
    if (count <= all.size()) all.resize(count);
  }
  return all;
}

// Records for the lifetime of the object. Sessions may overlap, as when two
// libraries each have one. The first starts recording, and the others join it
// and ignore their options. A recording that a Session started ends with the
// last Session.
class Session {
 public:
  Session() noexcept : status_(gpuprof_session_begin(nullptr, 0, &session_)) {}
  explicit Session(const Options& options) noexcept
      : status_(DetailWithOptions(
            options, [this](const gpuprof_option* pairs, std::size_t count) {
              return gpuprof_session_begin(pairs, count, &session_);
            })) {}
  Session(const Session&) = delete;
  Session& operator=(const Session&) = delete;
  ~Session() {
    if (session_ != 0) gpuprof_session_end(session_);
  }

  // Whether starting or joining the recording succeeded.
  [[nodiscard]] const Status& status() const noexcept { return status_; }

 private:
  gpuprof_session session_ = 0;
  Status status_;
};

// Times an interval that need not nest in scopes or other ranges, such as a
// request. A Range can be moved to another thread and end there. It ends at
// end(), at destruction, or when another Range is assigned to it.
class Range {
 public:
  // An empty range, which records nothing.
  Range() noexcept = default;
  // Begins a range. The name and the named arguments are copied. `file` and
  // `line` default to the caller's.
  explicit Range(std::string_view name,
                 std::initializer_list<gpuprof_arg> args = {},
                 const char* file = __builtin_FILE(),
                 unsigned line = __builtin_LINE()) noexcept {
    if (!GPUPROF_DETAIL_WANTED()) return;
    const gpuprof_event event = {
        name.data(), name.size(), args.begin(), args.size(),
        nullptr,     file,        line,         0};
    range_ = gpuprof_range_begin_event(&event);
  }
  Range(Range&& other) noexcept : range_(std::exchange(other.range_, 0)) {}
  Range& operator=(Range&& other) noexcept {
    if (this != &other) {
      end();
      range_ = std::exchange(other.range_, 0);
    }
    return *this;
  }
  ~Range() { end(); }

  // Ends the range. Further calls do nothing.
  void end() noexcept {
    if (range_ != 0) gpuprof_range_end(std::exchange(range_, 0));
  }

 private:
  gpuprof_range range_ = 0;
};

}  // namespace v2
}  // namespace gpuprof
// NOLINTEND(readability-identifier-naming)

#endif  // GPUPROF_GPUPROF_HPP_
