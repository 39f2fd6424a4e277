// Makes a wrapper of each row of record/preload/mpi_functions.inc.
#include <utility>

#include "absl/strings/string_view.h"
#include "gpuprof/gpuprof.h"
#include "record/recorder/styles.h"
#include "record/sources/mpi/abis.h"
#include "record/sources/mpi/communicator_calls.h"
#include "record/sources/mpi/completions.h"
#include "record/sources/mpi/file_calls.h"
#include "record/sources/mpi/lifetime.h"
#include "record/sources/mpi/messages.h"
#include "record/sources/mpi/window_calls.h"

#define MPI4 MPI3
#if MPI_VERSION >= 4
#define MPI4_LARGE MPI3
#else
#include "record/sources/mpi/mpi4_signatures.h"
#define MPI4_LARGE(name, ...)
#endif

namespace gpuprof::mpi::GPUPROF_MPI_ABI {
namespace {

// What MPI calls of itself, or of the program's callbacks, is not recorded.
class Inside {
 public:
  Inside() : was_(std::exchange(*flag_, true)) {}
  Inside(const Inside&) = delete;
  Inside& operator=(const Inside&) = delete;
  ~Inside() { *flag_ = was_; }

  [[nodiscard]] bool nested() const { return was_; }

 private:
  bool* flag_ = &recorder::ThisThread().in_mpi;
  bool was_;
};

struct Function {
  std::atomic<void*> real = nullptr;
  std::atomic<uint32_t> name = 0;
};

template <typename Handler, typename... Arguments>
int Handle(Arguments... arguments, const Function& function) {
  const auto real =
      reinterpret_cast<int (*)(Arguments...)>(function.real.load());
  const Inside guard;
  constexpr bool kAlways = requires { Handler::kAlways; };
  if (!kAlways && (guard.nested() || open_books == nullptr)) {
    // The handle may be given out again.
    if constexpr (requires { Handler::Forget(arguments...); }) {
      Handler::Forget(arguments...);
    }
    return real(arguments...);
  }
  return Handler::Run(function.name.load(), real, arguments...);
}

// Functions of one signature and handler share one of these two.
template <typename Handler, typename... Arguments>
[[gnu::noinline]] int HandleCompactly(Arguments... arguments,
                                      const Function& function) {
  return Handle<Handler, Arguments...>(arguments..., function);
}
template <typename Handler, typename... Arguments>
[[gnu::noinline, gnu::flatten]] int HandleQuickly(Arguments... arguments,
                                                  const Function& function) {
  return Handle<Handler, Arguments...>(arguments..., function);
}

template <int kRow, typename Signature, typename Handler>
struct Wrapper;

template <int kRow, typename... Arguments, typename Handler>
struct Wrapper<kRow, int(Arguments...), Handler> {
  static int Enter(Arguments... arguments) {
    if constexpr (requires { requires Handler::kFrequent; }) {
      return HandleQuickly<Handler, Arguments...>(arguments..., function);
    } else {
      return HandleCompactly<Handler, Arguments...>(arguments..., function);
    }
  }

  static inline constinit Function function;
};

struct Row {
  absl::string_view name;
  void* wrapper;
  Function* function;
};

template <typename Made>
Row RowOf(absl::string_view name) {
  return {name, reinterpret_cast<void*>(Made::Enter), &Made::function};
}

void* Wrap(const char* name, void* real) {
#define MPI3(name, ...)                                            \
  RowOf<Wrapper<__COUNTER__, decltype(PMPI_##name), __VA_ARGS__>>( \
      "MPI"                                                        \
      "_" #name),
  GPUPROF_DETAIL_QUIET_BEGIN
  static const Row kRows[] = {
#include "record/preload/mpi_functions.inc"
  };
  GPUPROF_DETAIL_QUIET_END
  constexpr auto kOrigin = recorder::NameOrigin::kSource;
  for (const Row& row : kRows) {
    if (row.name.substr(sizeof("MPI")) != name) continue;
    const uint32_t style = recorder::InternStyle(
        {format::LabelOrigin::kMpi,
         recorder::InternName(format::kMpiDomain, kOrigin)});
    row.function->name = recorder::InternName(row.name, kOrigin, style);
    row.function->real = real;
    return row.wrapper;
  }
  return real;
}

}  // namespace

GpuprofWrapMpi Attach(GpuprofFindInMpi find) {
  return LoadLibrary(find) ? Wrap : nullptr;
}

}  // namespace gpuprof::mpi::GPUPROF_MPI_ABI
