#include "analysis/advice/finding_place.h"

#include <map>
#include <set>
#include <string>

#include "absl/strings/ascii.h"

namespace gpuprof::analysis {
namespace {

// A site is named if it holds this share, and an enclosing scope if it holds
// half.
constexpr double kShareOfASite = 0.2;

struct Place {
  double ns = 0;
  size_t levels_out = 0;  // Of a scope: from the sites in it, at most.
  std::set<std::string> spellings;  // At most two.
};
using Places = std::map<std::string, Place>;

// "IO 190" gives "IO #". The line in "main.cu:12" and the digit in "conv2d"
// stay.
std::string WithoutNumbers(absl::string_view text) {
  std::string pattern;
  for (size_t i = 0; i < text.size();) {
    size_t end = i;
    while (end < text.size() && absl::ascii_isdigit(text[end])) ++end;
    if (end == i) {
      pattern += text[i++];
      continue;
    }
    const bool stays = (i > 0 && text[i - 1] == ':') ||
                       (end < text.size() && absl::ascii_isalpha(text[end]));
    pattern += stays ? std::string(text.substr(i, end - i)) : "#";
    i = end;
  }
  return pattern;
}

void Add(const std::string& key, const std::string& text, double ns,
         Places& places) {
  Place& place = places[key];
  place.ns += ns;
  if (place.spellings.size() < 2) place.spellings.insert(text);
}

const Places::value_type& LargestOf(const Places& places) {
  return *absl::c_max_element(places, [](const auto& a, const auto& b) {
    return a.second.ns < b.second.ns;
  });
}

// Adds the time to the scope and to each one around it.
void AddToScopes(format::NameId scope, double ns,
                 const HostTracker::Enclosing& enclosing,
                 const reader::NameTable& names, Places& places) {
  std::set<std::string> seen;
  while (scope != format::kNoId) {
    const std::string pattern = WithoutNumbers(names[scope]);
    if (!seen.insert(pattern).second) return;
    Add(pattern, names[scope], ns, places);
    size_t& levels_out = places[pattern].levels_out;
    levels_out = std::max(levels_out, seen.size());
    const auto around = enclosing.find(scope);
    scope = around == enclosing.end() ? format::kNoId : around->second;
  }
}

}  // namespace

Row PlaceOf(const Finding& finding, const HostTracker::Enclosing& enclosing,
            const reader::NameTable& names) {
  Places sites;
  Places patterns;
  Places scopes;
  double all_ns = 0;
  for (const auto& [site, site_ns] : finding.tally.by_site) {
    const std::string text = site.Describe(names);
    const auto ns = static_cast<double>(site_ns);
    Add(text, text, ns, sites);
    Add(WithoutNumbers(text), text, ns, patterns);
    AddToScopes(site.scope, ns, enclosing, names, scopes);
    all_ns += ns;
  }
  // A program without scopes has no places to tell apart.
  if (sites.size() == finding.tally.by_site.count(Site())) {
    return {TextIfAny(finding.place), Missing()};
  }
  const auto row = [all_ns](const Places::value_type& entry) -> Row {
    const auto& [pattern, place] = entry;
    return {place.spellings.size() == 1 ? *place.spellings.begin() : pattern,
            Ratio(place.ns, all_ns)};
  };
  if (2 * LargestOf(sites).second.ns >= all_ns) return row(LargestOf(sites));
  if (LargestOf(patterns).second.ns >= kShareOfASite * all_ns) {
    return row(LargestOf(patterns));
  }
  std::erase_if(
      scopes, [&](const auto& scope) { return 2 * scope.second.ns < all_ns; });
  if (scopes.empty()) return {std::string("(spread out)"), Missing()};
  return row(*absl::c_min_element(scopes, [](const auto& a, const auto& b) {
    return a.second.levels_out < b.second.levels_out;
  }));
}

}  // namespace gpuprof::analysis
