// The handlers of the calls that start, test and end requests.
#ifndef GPUPROF_LIB_RECORD_SOURCES_MPI_COMPLETIONS_H_
#define GPUPROF_LIB_RECORD_SOURCES_MPI_COMPLETIONS_H_

#include <array>
#include <cstdint>
#include <memory>

#include "absl/types/span.h"
#include "record/sources/mpi/handle_registry.h"
#include "record/sources/mpi/handler.h"

namespace gpuprof::mpi::GPUPROF_MPI_ABI {

// Whether a wait or test with that result tells which requests it has ended.
inline bool MayHaveEnded(int result) {
  return result == MPI_ERR_IN_STATUS || TookMessage(result);
}

// Remembers requests across the call that may free them.
class Pending {
 public:
  // `statuses` has room for `room`, or is MPI's word for none.
  Pending(int count, const MPI_Request* requests, MPI_Status* statuses,
          int room);

  // What to give to MPI.
  [[nodiscard]] MPI_Status* statuses() const { return statuses_; }

  [[nodiscard]] bool has_active() const;

  void Start(const Call& call, const MPI_Request* now) const;

  // `result` is the call's. Without `places`, the first `count` have ended.
  void End(const Call& call, int result, int count,
           const int* places = nullptr) const;
  void EndAll(const Call& call, int result) const {
    End(call, result, static_cast<int>(handles_.size()));
  }

 private:
  // Unlike absl::FixedArray, it can be sized inside a `try`.
  template <typename Item>
  class Scratch {
   public:
    Item* Take(size_t count) {
      if (count <= few_.size()) return few_.data();
      many_.reset(new Item[count]);
      return many_.get();
    }

   private:
    std::array<Item, 16> few_;
    std::unique_ptr<Item[]> many_;
  };

  uint64_t newest_ = NewestRequest();
  Scratch<MPI_Request> own_handles_;
  Scratch<MPI_Status> own_statuses_;
  absl::Span<const MPI_Request> handles_;
  MPI_Status* statuses_;
};

// Whether it is a receive that has come to an end, cancelled or not.
bool HasReceived(MPI_Request request, MPI_Status& status);

struct Starts {
  static int Run(uint32_t name, auto real, auto... arguments) {
    const Call call(name);
    int count = 1;
    if constexpr (sizeof...(arguments) == 2) count = At<0>(arguments...);
    const Pending pending(count, Last(arguments...), nullptr, 0);
    const int result = real(arguments...);
    if (result == MPI_SUCCESS) pending.Start(call, Last(arguments...));
    return result;
  }
};

struct Cancels {
  static int Run(uint32_t name, auto real, MPI_Request* request) {
    const Call call(name);
    if (request == nullptr) return real(request);
    // Afterwards a thread that waits for it may have ended and freed it.
    bool holds_number = false;
    WithBooks([&](HandleRegistry& books) {
      holds_number = books.requests.NoteCancel(*request);
    });
    const int result = real(request);
    MPI_Status status = {};
    if (result == MPI_SUCCESS && holds_number && IsOver(*request, status) &&
        WasCancelled(status)) {
      WithBooks([&](HandleRegistry& books) { books.requests.NoteCancelled(*request); });
    }
    return result;
  }
};

struct FreesRequest {
  static void Forget(const MPI_Request* request) {
    if (request == nullptr) return;
    WithBooks([&](HandleRegistry& books) { books.requests.Forget(*request); });
  }

  static int Run(uint32_t name, auto real, MPI_Request* request) {
    const Call call(name);
    if (request == nullptr) return real(request);
    MPI_Status status = {};
    const bool over = HasReceived(*request, status);
    WithBooks([&](HandleRegistry& books) {
      books.requests.Free(call, *request, over ? &status : nullptr);
    });
    return real(request);
  }
};

struct Waits {
  static constexpr bool kFrequent = true;
  static int Run(uint32_t name, auto real, MPI_Request* request,
                 MPI_Status* status) {
    const Call call(name);
    const Pending pending(1, request, status, 1);
    const int result = real(request, pending.statuses());
    pending.EndAll(call, result);
    return result;
  }
};

struct WaitsForAll {
  static constexpr bool kFrequent = true;
  static int Run(uint32_t name, auto real, int count, MPI_Request* requests,
                 MPI_Status* statuses) {
    const Call call(name);
    const Pending pending(count, requests, statuses, count);
    const int result = real(count, requests, pending.statuses());
    pending.EndAll(call, result);
    return result;
  }
};

struct WaitsForAny {
  static int Run(uint32_t name, auto real, int count, MPI_Request* requests,
                 int* place, MPI_Status* status) {
    const Call call(name);
    const Pending pending(count, requests, status, 1);
    const int result = real(count, requests, place, pending.statuses());
    pending.End(call, result, 1, place);
    return result;
  }
};

template <bool kPolls>
struct CompletesSome {
  static int Run(uint32_t name, auto real, int count, MPI_Request* requests,
                 int* ended, int* places, MPI_Status* statuses) {
    const Pending pending(count, requests, statuses, count);
    const auto run = [&] {
      return real(count, requests, ended, places, pending.statuses());
    };
    const auto any = [&](int result) {
      return MayHaveEnded(result) && *ended > 0;
    };
    if constexpr (kPolls) {
      const recorder::Poll poll;
      const int result = run();
      if (any(result)) {
        pending.End(Call(name, poll), result, *ended, places);
      } else {
        NoteEmptyPoll(name, poll);
      }
      return result;
    } else {
      const Call call(name);
      const int result = run();
      if (any(result)) pending.End(call, result, *ended, places);
      return result;
    }
  }
};

// A test of requests that are over already succeeds too, for as long as the
// program cares to repeat it. So only one that ends something is an event.
template <typename Run>
int Test(uint32_t name, const Pending& pending, const int* flag,
         const int* place, Run run) {
  const recorder::Poll poll;
  const int result = run();
  // After a failure the flag may be unset, though some have ended.
  const bool ended = result == MPI_SUCCESS
                         ? *flag != 0 && (place == nullptr || *place >= 0)
                         : MayHaveEnded(result);
  if (!ended || !pending.has_active()) {
    NoteEmptyPoll(name, poll);
  } else if (place != nullptr) {
    pending.End(Call(name, poll), result, 1, place);
  } else {
    pending.EndAll(Call(name, poll), result);
  }
  return result;
}

struct Tests {
  static int Run(uint32_t name, auto real, MPI_Request* request, int* flag,
                 MPI_Status* status) {
    const Pending pending(1, request, status, 1);
    return Test(name, pending, flag, nullptr,
                [&] { return real(request, flag, pending.statuses()); });
  }
};

struct TestsAll {
  static int Run(uint32_t name, auto real, int count, MPI_Request* requests,
                 int* flag, MPI_Status* statuses) {
    const Pending pending(count, requests, statuses, count);
    return Test(name, pending, flag, nullptr, [&] {
      return real(count, requests, flag, pending.statuses());
    });
  }
};

struct TestsAny {
  static int Run(uint32_t name, auto real, int count, MPI_Request* requests,
                 int* place, int* flag, MPI_Status* status) {
    const Pending pending(count, requests, status, 1);
    return Test(name, pending, flag, place, [&] {
      return real(count, requests, place, flag, pending.statuses());
    });
  }
};

// For the polls that end no request.
struct OnlyPolls {
  static int Run(uint32_t name, auto real, auto... arguments) {
    const recorder::Poll poll;
    const int result = real(arguments...);
    NoteEmptyPoll(name, poll);
    return result;
  }
};

}  // namespace gpuprof::mpi::GPUPROF_MPI_ABI

#endif  // GPUPROF_LIB_RECORD_SOURCES_MPI_COMPLETIONS_H_
