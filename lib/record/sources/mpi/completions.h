// The handlers of the MPI calls that start, cancel, free, wait for and test
// requests. Each handler's Run(name, real, args...) records one call and
// forwards it to `real`, the PMPI function; see handler.h. The state of the
// requests is in RequestTracker (requests.h).
#ifndef GPUPROF_LIB_RECORD_SOURCES_MPI_COMPLETIONS_H_
#define GPUPROF_LIB_RECORD_SOURCES_MPI_COMPLETIONS_H_

#include <array>
#include <cstdint>
#include <memory>

#include "absl/types/span.h"
#include "record/sources/mpi/handle_registry.h"
#include "record/sources/mpi/handler.h"

namespace gpuprof::mpi::GPUPROF_MPI_ABI {

// Whether an MPI_Wait* or MPI_Test* call that returned `result` may have
// completed requests, so that its output arguments are valid.
inline bool MayHaveCompleted(int result) {
  return result == MPI_ERR_IN_STATUS || ConsumedMessage(result);
}

// A copy of the request handles passed to a call, taken before MPI overwrites
// them. Also supplies statuses if the program passed MPI_STATUSES_IGNORE.
class SavedRequests {
 public:
  // `statuses` has `num_statuses` elements, or is MPI_STATUSES_IGNORE.
  SavedRequests(int count, const MPI_Request* requests, MPI_Status* statuses,
                int num_statuses);

  // The statuses to pass to MPI.
  [[nodiscard]] MPI_Status* statuses() const { return statuses_; }

  // Whether any of the requests has been started and not yet seen to complete.
  [[nodiscard]] bool has_active() const;

  // Records MPI_Start or MPI_Startall. `new_handles` are the handles after the
  // call.
  void Start(const MpiCall& call, const MPI_Request* new_handles) const;

  // Records the completion of the `count` requests at `indices`, or of the
  // first `count` if `indices` is null. `result` is what the MPI call returned.
  void Complete(const MpiCall& call, int result, int count,
                const int* indices = nullptr) const;
  void CompleteAll(const MpiCall& call, int result) const {
    Complete(call, result, static_cast<int>(handles_.size()));
  }

 private:
  // An array with inline storage for small sizes. Unlike absl::FixedArray, it
  // can be sized after construction, inside a `try` block.
  template <typename Item>
  class SmallArray {
   public:
    Item* Allocate(size_t count) {
      if (count <= inline_.size()) return inline_.data();
      heap_.reset(new Item[count]);
      return heap_.get();
    }

   private:
    std::array<Item, 16> inline_;
    std::unique_ptr<Item[]> heap_;
  };

  // Read before the MPI call, to tell these requests from newer ones that reuse
  // their handles. See RequestTracker::last_serial.
  uint64_t max_serial_ = LastRequestSerial();
  SmallArray<MPI_Request> own_handles_;
  SmallArray<MPI_Status> own_statuses_;
  absl::Span<const MPI_Request> handles_;
  MPI_Status* statuses_;
};

// Returns whether `request` is a receive that has completed or been cancelled,
// and if so fills in `status`.
bool IsCompletedReceive(MPI_Request request, MPI_Status& status);

// MPI_Start(request) and MPI_Startall(count, requests).
struct StartHandler {
  static int Run(uint32_t name, auto real, auto... args) {
    const MpiCall call(name);
    int count = 1;
    if constexpr (sizeof...(args) == 2) count = Arg<0>(args...);
    const SavedRequests saved(count, LastArg(args...), nullptr, 0);
    const int result = real(args...);
    if (result == MPI_SUCCESS) saved.Start(call, LastArg(args...));
    return result;
  }
};

// Handles MPI_Cancel. A receive gets a sequence number when it is posted, so
// that the analysis can match the nth receive with the nth send. A cancelled
// receive gets no message, so its number must be released for the next receive.
// This handler releases the number if the cancellation takes effect at once.
// Otherwise RequestTracker does so when the request completes.
struct CancelHandler {
  static int Run(uint32_t name, auto real, MPI_Request* request) {
    const MpiCall call(name);
    if (request == nullptr) return real(request);
    // Mark the request first: after MPI_Cancel, a thread that waits for it may
    // already have completed and freed it.
    bool has_sequence = false;
    WithRegistry([&](HandleRegistry& registry) {
      has_sequence = registry.requests.BeginCancel(*request);
    });
    const int result = real(request);
    MPI_Status status = {};
    if (result == MPI_SUCCESS && has_sequence && IsComplete(*request, status) &&
        WasCancelled(status)) {
      WithRegistry([&](HandleRegistry& registry) {
        registry.requests.ConfirmCancel(*request);
      });
    }
    return result;
  }
};

// MPI_Request_free is the last chance to learn which message a receive got, so
// the status is queried first.
struct RequestFreeHandler {
  static void Unregister(const MPI_Request* request) {
    if (request == nullptr) return;
    WithRegistry(
        [&](auto& registry) { registry.requests.Unregister(*request); });
  }

  static int Run(uint32_t name, auto real, MPI_Request* request) {
    const MpiCall call(name);
    if (request == nullptr) return real(request);
    MPI_Status status = {};
    const bool is_complete = IsCompletedReceive(*request, status);
    WithRegistry([&](HandleRegistry& registry) {
      registry.requests.Free(call, *request, is_complete ? &status : nullptr);
    });
    return real(request);
  }
};

struct WaitHandler {
  static constexpr bool kIsHot = true;
  static int Run(uint32_t name, auto real, MPI_Request* request,
                 MPI_Status* status) {
    const MpiCall call(name);
    const SavedRequests saved(1, request, status, 1);
    const int result = real(request, saved.statuses());
    saved.CompleteAll(call, result);
    return result;
  }
};

struct WaitallHandler {
  static constexpr bool kIsHot = true;
  static int Run(uint32_t name, auto real, int count, MPI_Request* requests,
                 MPI_Status* statuses) {
    const MpiCall call(name);
    const SavedRequests saved(count, requests, statuses, count);
    const int result = real(count, requests, saved.statuses());
    saved.CompleteAll(call, result);
    return result;
  }
};

struct WaitanyHandler {
  static int Run(uint32_t name, auto real, int count, MPI_Request* requests,
                 int* index, MPI_Status* status) {
    const MpiCall call(name);
    const SavedRequests saved(count, requests, status, 1);
    const int result = real(count, requests, index, saved.statuses());
    saved.Complete(call, result, 1, index);
    return result;
  }
};

struct WaitsomeHandler {
  static int Run(uint32_t name, auto real, int count, MPI_Request* requests,
                 int* outcount, int* indices, MPI_Status* statuses) {
    const SavedRequests saved(count, requests, statuses, count);
    const MpiCall call(name);
    const int result =
        real(count, requests, outcount, indices, saved.statuses());
    if (MayHaveCompleted(result) && *outcount > 0) {
      saved.Complete(call, result, *outcount, indices);
    }
    return result;
  }
};

// Calls `run`, which makes an MPI_Test, MPI_Testall or MPI_Testany call.
// Testing a request that has already completed succeeds every time, so only a
// test that completes an active request is recorded as a call of its own. All
// other tests are "empty polls", of which only the count and the total time are
// kept. `flag` and `index` are the output arguments of that call; `index` is
// null except for MPI_Testany.
template <typename Run>
int RunTest(uint32_t name, const SavedRequests& saved, const int* flag,
            const int* index, Run run) {
  const recorder::Poll poll;
  const int result = run();
  // After an error the flag may be unset although some requests completed.
  const bool completed = result == MPI_SUCCESS
                             ? *flag != 0 && (index == nullptr || *index >= 0)
                             : MayHaveCompleted(result);
  if (!completed || !saved.has_active()) {
    RecordEmptyPoll(name, poll);
  } else if (index != nullptr) {
    saved.Complete(MpiCall(name, poll), result, 1, index);
  } else {
    saved.CompleteAll(MpiCall(name, poll), result);
  }
  return result;
}

struct TestHandler {
  static int Run(uint32_t name, auto real, MPI_Request* request, int* flag,
                 MPI_Status* status) {
    const SavedRequests saved(1, request, status, 1);
    return RunTest(name, saved, flag, nullptr,
                   [&] { return real(request, flag, saved.statuses()); });
  }
};

struct TestallHandler {
  static int Run(uint32_t name, auto real, int count, MPI_Request* requests,
                 int* flag, MPI_Status* statuses) {
    const SavedRequests saved(count, requests, statuses, count);
    return RunTest(name, saved, flag, nullptr, [&] {
      return real(count, requests, flag, saved.statuses());
    });
  }
};

struct TestanyHandler {
  static int Run(uint32_t name, auto real, int count, MPI_Request* requests,
                 int* index, int* flag, MPI_Status* status) {
    const SavedRequests saved(count, requests, status, 1);
    return RunTest(name, saved, flag, index, [&] {
      return real(count, requests, index, flag, saved.statuses());
    });
  }
};

struct TestsomeHandler {
  static int Run(uint32_t name, auto real, int count, MPI_Request* requests,
                 int* outcount, int* indices, MPI_Status* statuses) {
    const SavedRequests saved(count, requests, statuses, count);
    const recorder::Poll poll;
    const int result =
        real(count, requests, outcount, indices, saved.statuses());
    if (MayHaveCompleted(result) && *outcount > 0) {
      saved.Complete(MpiCall(name, poll), result, *outcount, indices);
    } else {
      RecordEmptyPoll(name, poll);
    }
    return result;
  }
};

// For polling calls that never complete a request, such as MPI_Win_test. Only
// their number and total time are kept.
struct PollHandler {
  static int Run(uint32_t name, auto real, auto... args) {
    const recorder::Poll poll;
    const int result = real(args...);
    RecordEmptyPoll(name, poll);
    return result;
  }
};

}  // namespace gpuprof::mpi::GPUPROF_MPI_ABI

#endif  // GPUPROF_LIB_RECORD_SOURCES_MPI_COMPLETIONS_H_
