// The base class of reports, rules and anything else that is computed from a
// job's events. docs/extending.md walks through an example.
//
// An AnalysisPass makes one instance for each process, and dispatches that
// process's events to it, on any thread. It then merges the instances into the
// first one, in a fixed order. For that, a class Foo must define
//
//   void Merge(Foo& later);
#ifndef GPUPROF_LIB_ANALYSIS_FRAMEWORK_ANALYZER_H_
#define GPUPROF_LIB_ANALYSIS_FRAMEWORK_ANALYZER_H_

#include <cstdint>
#include <memory>

#include "analysis/framework/process_context.h"

namespace gpuprof::analysis {

class Analyzer : public reader::Visitor {
 public:
  explicit Analyzer(ProcessContext& context)
      : context_(context), selection_(context.selection()) {}

 protected:
  [[nodiscard]] ProcessContext& context() const { return context_; }
  [[nodiscard]] const reader::NameTable& names() const {
    return context_.names();
  }
  [[nodiscard]] const format::Process& process() const {
    return context_.process();
  }
  [[nodiscard]] const Filter& filter() const { return selection_.filter; }
  [[nodiscard]] int64_t UnixTime(int64_t time_ns) const {
    return context_.UnixTime(time_ns);
  }

  [[nodiscard]] bool WantsTime(int64_t time_ns) const {
    return selection_.WantsTime(time_ns);
  }
  [[nodiscard]] bool WantsDevice(uint32_t device) const {
    return selection_.WantsDevice(device);
  }
  template <typename Record>
  [[nodiscard]] bool Wants(const Record& record) const {
    return selection_.Wants(record);
  }

 private:
  ProcessContext& context_;
  const Selection selection_;
};

// Adds each value of `later` to that of the same key.
template <typename Map>
void AddByKey(Map& sums, const Map& later) {
  for (const auto& [key, value] : later) sums[key] += value;
}

// Makes and merges the instances of one subclass of `Base`.
template <typename Base>
struct AnalyzerFactory {
  std::unique_ptr<Base> (*make)(ProcessContext& context);
  void (*merge)(Analyzer& first, Analyzer& later);
};

// Converts to the AnalyzerFactory of the class T.
template <typename T>
struct FactoryOf {
  static void Merge(Analyzer& first, Analyzer& later) {
    static_cast<T&>(first).Merge(static_cast<T&>(later));
  }
  template <typename Base>
  constexpr operator AnalyzerFactory<Base>() const {  // NOLINT(*-explicit-*)
    return {[](ProcessContext& context) -> std::unique_ptr<Base> {
              return std::make_unique<T>(context);
            },
            Merge};
  }
};

}  // namespace gpuprof::analysis

#endif  // GPUPROF_LIB_ANALYSIS_FRAMEWORK_ANALYZER_H_
