#include "reader/process_source.h"

#include "reader/open_operators.h"

namespace gpuprof::reader {

Audience::Audience(OpenOperators& operators, const Audience& others)
    : visitors_(others.visitors_), operators_(&operators) {
  visitors_.insert(visitors_.begin(), &operators);
}

ProcessSummary ProcessSource::Play(const NameTable& names,
                                   const Audience& audience) const {
  OpenOperators operators(names);
  ProcessSummary summary = read(Audience(operators, audience));
  if (!read_elsewhere) audience.Tell(&Visitor::EndProcess, summary);
  return summary;
}

}  // namespace gpuprof::reader
