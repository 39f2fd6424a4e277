// Generates the wrappers that record MPI calls, one for each row of the
// function table in record/preload/mpi_functions.inc. libgpuprof_mpi.so asks
// for these wrappers by name and forwards calls to them. handler.h describes
// the interface between a wrapper and its handler. This file is compiled once
// for each MPI ABI (see abis.h).
#include <utility>

#include "absl/strings/string_view.h"
#include "gpuprof/gpuprof.h"
#include "record/recorder/styles.h"
#include "record/sources/mpi/abis.h"
#include "record/sources/mpi/communicator_calls.h"
#include "record/sources/mpi/completions.h"
#include "record/sources/mpi/file_calls.h"
#include "record/sources/mpi/init_finalize.h"
#include "record/sources/mpi/point_to_point.h"
#include "record/sources/mpi/window_calls.h"

// The rows of mpi_functions.inc use three macros. MPI3, defined in GetWrapper,
// makes a wrapper. MPI4 marks a function that is new in MPI 4, and makes a
// wrapper with any mpi.h (see mpi4_signatures.h). MPI4_LARGE marks a
// large-count form, such as MPI_Send_c, and makes a wrapper only if mpi.h is
// that of MPI 4 or later.
#define MPI4 MPI3
#if MPI_VERSION >= 4
#define MPI4_LARGE MPI3
#else
#include "record/sources/mpi/mpi4_signatures.h"
#define MPI4_LARGE(name, ...)
#endif

namespace gpuprof::mpi::GPUPROF_MPI_ABI {
namespace {

// Marks the thread as being inside MPI. Nested calls, which MPI makes itself or
// which come from the program's callbacks, are not recorded.
class ReentryGuard {
 public:
  ReentryGuard() : was_in_mpi_(std::exchange(*in_mpi_, true)) {}
  ReentryGuard(const ReentryGuard&) = delete;
  ReentryGuard& operator=(const ReentryGuard&) = delete;
  ~ReentryGuard() { *in_mpi_ = was_in_mpi_; }

  [[nodiscard]] bool is_nested() const { return was_in_mpi_; }

 private:
  bool* in_mpi_ = &recorder::ThisThread().in_mpi;
  bool was_in_mpi_;
};

// The PMPI function behind a wrapper, and the id of the name under which its
// calls are recorded.
struct Target {
  std::atomic<void*> real = nullptr;
  std::atomic<uint32_t> name = 0;
};

// Runs the handler, or calls MPI directly if the call is nested or MPI is not
// being tracked, as before MPI_Init.
template <typename Handler, typename... Args>
int Dispatch(Args... args, const Target& target) {
  const auto real = reinterpret_cast<int (*)(Args...)>(target.real.load());
  const ReentryGuard guard;
  constexpr bool kAlwaysRuns = requires { Handler::kAlwaysRuns; };
  if (!kAlwaysRuns && (guard.is_nested() || active_registry == nullptr)) {
    // Even an unrecorded call can free a handle, which MPI may then reuse.
    if constexpr (requires { Handler::Unregister(args...); }) {
      Handler::Unregister(args...);
    }
    return real(args...);
  }
  return Handler::Run(target.name.load(), real, args...);
}

// Not inlined, so that MPI functions with the same signature and handler share
// one copy of the code.
template <typename Handler, typename... Args>
[[gnu::noinline]] int DispatchCold(Args... args, const Target& target) {
  return Dispatch<Handler, Args...>(args..., target);
}
// The same for handlers with kIsHot, with all callees inlined.
template <typename Handler, typename... Args>
[[gnu::noinline, gnu::flatten]] int DispatchHot(Args... args,
                                                const Target& target) {
  return Dispatch<Handler, Args...>(args..., target);
}

// `kRow` makes the type unique, so that each MPI function has its own
// `target`.
template <int kRow, typename Signature, typename Handler>
struct Wrapper;

template <int kRow, typename... Args, typename Handler>
struct Wrapper<kRow, int(Args...), Handler> {
  static int Enter(Args... args) {
    if constexpr (requires { requires Handler::kIsHot; }) {
      return DispatchHot<Handler, Args...>(args..., target);
    } else {
      return DispatchCold<Handler, Args...>(args..., target);
    }
  }

  static inline constinit Target target;
};

struct Row {
  absl::string_view name;
  void* wrapper;
  Target* target;
};

template <typename WrapperT>
Row MakeRow(absl::string_view name) {
  return {name, reinterpret_cast<void*>(WrapperT::Enter), &WrapperT::target};
}

// Implements GpuprofWrapMpi. Returns the wrapper that records the MPI function
// `name` and forwards to `real`, or `real` itself if the table has no such
// function. `name` has no "MPI_" prefix.
void* GetWrapper(const char* name, void* real) {
#define MPI3(name, ...)                                              \
  MakeRow<Wrapper<__COUNTER__, decltype(PMPI_##name), __VA_ARGS__>>( \
      "MPI"                                                          \
      "_" #name),
  GPUPROF_DETAIL_QUIET_BEGIN
  static const Row kRows[] = {
#include "record/preload/mpi_functions.inc"
  };
  GPUPROF_DETAIL_QUIET_END
  constexpr auto kOrigin = recorder::NameOrigin::kSource;
  // sizeof("MPI") counts the terminator, and so is the length of "MPI_".
  for (const Row& row : kRows) {
    if (row.name.substr(sizeof("MPI")) != name) continue;
    const uint32_t style = recorder::InternStyle(
        {format::LabelOrigin::kMpi,
         recorder::InternName(format::kMpiDomain, kOrigin)});
    row.target->name = recorder::InternName(row.name, kOrigin, style);
    row.target->real = real;
    return row.wrapper;
  }
  return real;
}

}  // namespace

GpuprofWrapMpi Attach(GpuprofFindInMpi find) {
  return LoadSymbols(find) ? GetWrapper : nullptr;
}

}  // namespace gpuprof::mpi::GPUPROF_MPI_ABI
