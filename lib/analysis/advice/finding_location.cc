// Chooses the location in the program that a finding of `gpuprof advise` names.
// The finding's cost is recorded per site (a scope, a PyTorch operator and a
// CUDA call). This file sums the cost by site, by site name with the numbers
// masked, and by enclosing scope, and picks the most specific of these that
// holds enough of the cost.
#include "analysis/advice/finding_location.h"

#include <map>
#include <set>
#include <string>

#include "absl/strings/ascii.h"

namespace gpuprof::analysis {
namespace {

// The share of the cost that a pattern such as "IO #" needs to be chosen.
constexpr double kMinPatternShare = 0.2;

// A site, a pattern of sites, or a scope that the finding could name.
struct Candidate {
  double ns = 0;
  // For a scope, its greatest nesting distance from a site inside it.
  size_t distance = 0;
  // The names that match this candidate's key. Two are enough to show that the
  // key stands for more than one.
  std::set<std::string> names;
};
using Candidates = std::map<std::string, Candidate>;

// Replaces each number with "#", so that "IO 190" becomes "IO #". A line
// number, as in "main.cu:12", and digits before a letter, as in "conv2d", are
// kept.
std::string MaskNumbers(absl::string_view text) {
  std::string pattern;
  for (size_t i = 0; i < text.size();) {
    size_t end = i;
    while (end < text.size() && absl::ascii_isdigit(text[end])) ++end;
    if (end == i) {
      pattern += text[i++];
      continue;
    }
    const bool keep = (i > 0 && text[i - 1] == ':') ||
                      (end < text.size() && absl::ascii_isalpha(text[end]));
    pattern += keep ? std::string(text.substr(i, end - i)) : "#";
    i = end;
  }
  return pattern;
}

// Adds `ns` to the candidate `key`, and notes that the name `text` matches it.
void Add(const std::string& key, const std::string& text, double ns,
         Candidates& candidates) {
  Candidate& candidate = candidates[key];
  candidate.ns += ns;
  if (candidate.names.size() < 2) candidate.names.insert(text);
}

const Candidates::value_type& Largest(const Candidates& candidates) {
  return *absl::c_max_element(candidates, [](const auto& a, const auto& b) {
    return a.second.ns < b.second.ns;
  });
}

// Adds `ns` to `scope` and to each scope that encloses it. Stops at a pattern
// that repeats, so that no scope counts the time twice.
void AddToScopes(format::NameId scope, double ns,
                 const HostTracker::Enclosing& enclosing,
                 const reader::NameTable& names, Candidates& candidates) {
  std::set<std::string> seen;
  while (scope != format::kNoId) {
    const std::string pattern = MaskNumbers(names[scope]);
    if (!seen.insert(pattern).second) return;
    Add(pattern, names[scope], ns, candidates);
    size_t& distance = candidates[pattern].distance;
    distance = std::max(distance, seen.size());
    const auto parent = enclosing.find(scope);
    scope = parent == enclosing.end() ? format::kNoId : parent->second;
  }
}

}  // namespace

Row LocateFinding(const Finding& finding,
                  const HostTracker::Enclosing& enclosing,
                  const reader::NameTable& names) {
  // The candidates for cases 1, 2 and 3 in finding_location.h.
  Candidates sites;
  Candidates patterns;
  Candidates scopes;
  double total_ns = 0;
  for (const auto& [site, site_ns] : finding.tally.by_site) {
    if (site.is_unknown) continue;
    const std::string text = site.Describe(names);
    const auto ns = static_cast<double>(site_ns);
    Add(text, text, ns, sites);
    Add(MaskNumbers(text), text, ns, patterns);
    AddToScopes(site.scope, ns, enclosing, names, scopes);
    total_ns += ns;
  }
  // The finding has no sites, or only the empty one, as in a program without
  // scopes. Use the location that the rule gave, if any.
  if (sites.size() == finding.tally.by_site.count(Site())) {
    return {TextIfAny(finding.place), Missing()};
  }
  // A pattern that only one name matches is shown as that name.
  const auto row = [total_ns](const Candidates::value_type& entry) -> Row {
    const auto& [pattern, candidate] = entry;
    return {candidate.names.size() == 1 ? *candidate.names.begin() : pattern,
            Ratio(candidate.ns, total_ns)};
  };
  if (2 * Largest(sites).second.ns >= total_ns) return row(Largest(sites));
  const auto& largest = Largest(patterns);
  if (largest.second.ns >= kMinPatternShare * total_ns) return row(largest);
  // Of the scopes with at least half of the cost, the innermost is the one with
  // the least distance from its sites.
  std::erase_if(scopes, [&](const auto& scope) {
    return 2 * scope.second.ns < total_ns;
  });
  if (scopes.empty()) return {std::string("(spread out)"), Missing()};
  return row(*absl::c_min_element(scopes, [](const auto& a, const auto& b) {
    return a.second.distance < b.second.distance;
  }));
}

}  // namespace gpuprof::analysis
