// The base class of reports, rules and anything else that is computed from the
// events of a job, that is, of all processes of one run. docs/extending.md
// walks through an example.
#ifndef GPUPROF_LIB_ANALYSIS_FRAMEWORK_ANALYZER_H_
#define GPUPROF_LIB_ANALYSIS_FRAMEWORK_ANALYZER_H_

#include <array>
#include <cstdint>
#include <memory>

#include "analysis/framework/process_context.h"

namespace gpuprof::analysis {

// A subclass overrides the reader::Visitor methods for the records that it
// needs. An AnalysisPass creates one instance for each process, and dispatches
// that process's events to it. Different instances run on different threads,
// but each is used by one thread at a time. The pass then merges the instances
// into the first one, in a fixed order. For that, a class Foo must define
//
//   void Merge(Foo& later);
//
// `later` is discarded afterwards, so Merge may move from it.
class Analyzer : public reader::Visitor {
 public:
  explicit Analyzer(ProcessContext& context)
      : context_(context), selection_(context.selection()) {}

 protected:
  // The state that all analyzers of this process share.
  [[nodiscard]] ProcessContext& context() const { return context_; }
  // Resolves the NameIds in records. The whole job has one table.
  [[nodiscard]] const reader::NameTable& names() const {
    return context_.names();
  }
  // The process that this instance was created for.
  [[nodiscard]] const format::Process& process() const {
    return context_.process();
  }
  // The user's options, such as --from and --device.
  [[nodiscard]] const Filter& filter() const { return selection_.filter; }
  // Converts a time on this process's trace clock to wall-clock time.
  [[nodiscard]] int64_t UnixTime(int64_t time_ns) const {
    return context_.UnixTime(time_ns);
  }

  // Records arrive unfiltered, so an analyzer must apply the user's filter
  // itself. WantsTime() tests a time against --from and --to, WantsDevice()
  // tests a GPU, and Wants() tests a record's start time and GPU.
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

// Adds each value of `later` to the value with the same key in `sums`. Many
// Merge methods need nothing else.
template <typename Map>
void AddByKey(Map& sums, const Map& later) {
  for (const auto& [key, value] : later) sums[key] += value;
}

// Creates and merges the instances of one subclass of `Base`. Build it with
// FactoryOf.
template <typename Base>
struct AnalyzerFactory {
  std::unique_ptr<Base> (*make)(ProcessContext& context);
  void (*merge)(Analyzer& first, Analyzer& later);
};

// FactoryOf<T>() converts to the AnalyzerFactory of the class T. T needs a
// constructor that takes a ProcessContext&, and a Merge method.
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

// Turns the list of reports or of rules into an array of pointers.
constexpr auto AddressesOf(const auto&... kinds) {
  return std::array{&kinds...};
}

}  // namespace gpuprof::analysis

#endif  // GPUPROF_LIB_ANALYSIS_FRAMEWORK_ANALYZER_H_
