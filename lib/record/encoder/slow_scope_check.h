// Lets the recorder see the scopes and ranges that took long, for the option
// `snapshot_on`, as the encoder reaches their ends.
#ifndef GPUPROF_LIB_RECORD_ENCODER_SLOW_SCOPE_CHECK_H_
#define GPUPROF_LIB_RECORD_ENCODER_SLOW_SCOPE_CHECK_H_

#include <cstdint>
#include <functional>

namespace gpuprof::recorder {

// By default, it reports nothing.
struct SlowScopeCheck {
  void OnEnd(uint32_t name, int64_t begin_ns, int64_t end_ns) const {
    if (end_ns - begin_ns > limit_ns) report(name, begin_ns, end_ns);
  }

  int64_t limit_ns = INT64_MAX;
  std::function<void(uint32_t name, int64_t begin_ns, int64_t end_ns)> report;
};

}  // namespace gpuprof::recorder

#endif  // GPUPROF_LIB_RECORD_ENCODER_SLOW_SCOPE_CHECK_H_
