#include "reader/import/smi/stamps.h"

#include <cmath>
#include <ctime>
#include <string>

#include "absl/algorithm/container.h"
#include "absl/strings/ascii.h"
#include "absl/strings/match.h"
#include "absl/strings/str_replace.h"
#include "absl/strings/str_split.h"
#include "absl/strings/strip.h"
#include "absl/time/time.h"
#include "reader/import/text/spellings.h"

namespace gpuprof::reader::smi {
namespace {

using Words = std::vector<absl::string_view>;

constexpr int64_t kSecondNs = 1'000'000'000;
constexpr int64_t kHourNs = 3600 * kSecondNs;
constexpr int64_t kDayNs = 24 * kHourNs;
constexpr int64_t kYear2000Ns = 10'957 * kDayNs;

// Returns the nanoseconds from 1970 by the first of the strptime formats that
// matches all of `text`.
std::optional<int64_t> Parse(const std::string& text,
                             std::initializer_list<const char*> formats) {
  for (const char* format : formats) {
    absl::Time time;
    if (absl::ParseTime(format, text, &time, nullptr) &&
        absl::AbsDuration(time - absl::UnixEpoch()) <
            absl::Hours(24 * 366 * 71)) {
      return absl::ToUnixNanos(time);
    }
  }
  return std::nullopt;
}

// Returns the start of the day if the month comes first, and if the day does.
std::array<std::optional<int64_t>, 2> DaysOf(absl::string_view text) {
  const std::string date = absl::StrReplaceAll(text, {{"/", "-"}, {".", "-"}});
  const auto parse = [&date](std::initializer_list<const char*> formats) {
    const std::optional<int64_t> ns = Parse(date, formats);
    return ns >= kYear2000Ns ? ns : std::nullopt;
  };
  if (const auto year_first = parse({"%E4Y-%m-%d", "%E4Y%m%d"}))
    return {year_first, year_first};
  const auto day_first = parse({"%d-%m-%E4Y", "%d-%m-%y"});
  return {absl::StrContains(text, '.') ? day_first
                                       : parse({"%m-%d-%E4Y", "%m-%d-%y"}),
          day_first};
}

// `half` is "am", "pm" or empty. A spreadsheet shows a time with milliseconds
// as minutes and seconds alone.
std::optional<Stamp> ClockOf(absl::string_view text, absl::string_view half) {
  const std::string clock = absl::StrReplaceAll(text, {{",", "."}});
  std::optional<int64_t> ns = Parse(clock, {"%H:%M:%E*S", "%H:%M"});
  const bool lacks_hours = !ns;
  if (lacks_hours && absl::StrContains(clock, '.'))
    ns = Parse(clock, {"%M:%E*S"});
  if (!ns) return std::nullopt;
  if (!half.empty())
    ns = *ns % (12 * kHourNs) + (half == "pm" ? 12 * kHourNs : 0);
  return Stamp{{ns, ns}, lacks_hours ? kHourNs : kDayNs};
}

// A spreadsheet's own number for a time, which counts days from 1900.
std::optional<Stamp> SerialOf(absl::string_view text) {
  constexpr int64_t kDayMs = kDayNs / 1'000'000;
  constexpr int64_t kDaysTo1970 = 25569;
  const std::optional<int64_t> ms =
      ScaledIn(absl::StrReplaceAll(text, {{",", "."}}), kDayMs);
  if (!ms || *ms < 37'000 * kDayMs || *ms > 51'000 * kDayMs) {
    return std::nullopt;
  }
  const int64_t ns = (*ms - kDaysTo1970 * kDayMs) * 1'000'000;
  return Stamp{{ns, ns}};
}

// Seconds, milliseconds, microseconds or nanoseconds since 1970.
std::optional<Stamp> UnixTimeOf(absl::string_view text) {
  constexpr int64_t kYear2001Ns = kSecondNs * kSecondNs;
  for (int64_t scale = kSecondNs; scale >= 1; scale /= 1000) {
    const std::optional<int64_t> ns = ScaledIn(text, scale);
    if (ns >= kYear2001Ns && ns < 2 * kYear2001Ns + kYear2001Ns / 4) {
      return Stamp{.ns = {ns, ns}, .is_local = false};
    }
  }
  return std::nullopt;
}

// Takes "z", "utc", "+01:00" or "-0500" off the end of a time, and returns how
// far that zone is ahead of UTC.
std::optional<int64_t> TakeZone(absl::string_view& text) {
  if (absl::ConsumeSuffix(&text, "z") || absl::ConsumeSuffix(&text, "utc")) {
    return 0;
  }
  const size_t sign = text.find_last_of("+-");
  if (sign == absl::string_view::npos || sign < text.find(':')) {
    return std::nullopt;
  }
  // Midnight in a zone that is ahead comes before midnight in UTC.
  const std::optional<int64_t> midnight_ns =
      Parse(std::string(text.substr(sign)), {"%Ez"});
  if (!midnight_ns) return std::nullopt;
  text = text.substr(0, sign);
  return -*midnight_ns;
}

// How many seconds the local zone is ahead of UTC. Unlike Abseil, the C library
// also knows values of TZ such as EST5.
time_t OffsetAt(time_t moment) {
  std::tm local = {};
  return localtime_r(&moment, &local) == nullptr ? 0 : local.tm_gmtoff;
}

// In the hour that repeats when summer time ends, a log goes on forwards.
void ConvertLocalTimes(const std::vector<Stamp>& stamps,
                       std::vector<int64_t>& times) {
  constexpr time_t kDaySeconds = 86'400;
  for (size_t i = 0; i < times.size(); ++i) {
    if (!stamps[i].is_local || stamps[i].round_ns != 0) continue;
    const time_t on_the_wall = times[i] / kSecondNs;
    // The zone's offsets a day before and a day after are the two candidates.
    const auto with_offset_at = [on_the_wall](time_t moment) {
      return on_the_wall - OffsetAt(moment);
    };
    const time_t early = with_offset_at(on_the_wall - kDaySeconds);
    const time_t late = with_offset_at(on_the_wall + kDaySeconds);
    const bool early_has_passed = i > 0 && early < times[i - 1] / kSecondNs - 1;
    const bool is_late = with_offset_at(late) == late &&
                         (with_offset_at(early) != early || early_has_passed);
    times[i] += ((is_late ? late : early) - on_the_wall) * kSecondNs;
  }
}

}  // namespace

std::optional<Stamp> Stamp::Of(absl::string_view text) {
  const std::string lower = absl::AsciiStrToLower(text);
  absl::string_view rest = lower;
  const std::optional<int64_t> zone_ns = TakeZone(rest);
  Words words = absl::StrSplit(rest, absl::ByAnyChar(" t"), absl::SkipEmpty());
  absl::string_view half;
  if (!words.empty() && (words.back() == "am" || words.back() == "pm")) {
    half = words.back();
    words.pop_back();
  }
  if (words.empty() || words.size() > 2) return std::nullopt;
  std::optional<Stamp> stamp = ClockOf(words.back(), half);
  if (words.size() == 1) {
    if (!stamp) stamp = SerialOf(words[0]);
    return stamp ? stamp : UnixTimeOf(words[0]);
  }
  const auto days = DaysOf(words[0]);
  if (!stamp || stamp->round_ns != kDayNs || (!days[0] && !days[1])) {
    return std::nullopt;
  }
  const auto on = [ns = stamp->ns[0].value_or(0) -
                        zone_ns.value_or(0)](std::optional<int64_t> day) {
    return day ? std::optional(*day + ns) : std::nullopt;
  };
  return Stamp{.ns = {on(days[0]), on(days[1])}, .is_local = !zone_ns};
}

std::vector<int64_t> TimesOf(const std::vector<Stamp>& stamps) {
  std::array<std::vector<int64_t>, 2> times;
  std::array<double, 2> travelled = {};
  for (size_t way = 0; way < 2; ++way) {
    for (const Stamp& stamp : stamps) {
      if (!stamp.ns[way]) travelled[way] = HUGE_VAL;
      int64_t ns = stamp.ns[way].value_or(stamp.ns[1 - way].value_or(0));
      const int64_t before_ns = times[way].empty() ? ns : times[way].back();
      if (stamp.round_ns != 0 && before_ns < INT64_MAX / 2) {
        ns += (before_ns - ns + stamp.round_ns / 2) / stamp.round_ns *
              stamp.round_ns;
      }
      travelled[way] += std::abs(static_cast<double>(ns - before_ns));
      times[way].push_back(ns);
    }
  }
  // A log goes on by a day, and not by a month.
  if (travelled[0] != travelled[1] || times[0] == times[1]) {
    std::vector<int64_t>& chosen = times[travelled[0] <= travelled[1] ? 0 : 1];
    ConvertLocalTimes(stamps, chosen);
    return chosen;
  }
  const int64_t first_ns = times[0].front();
  for (int64_t& ns : times[0]) ns -= first_ns;
  return times[0];
}

}  // namespace gpuprof::reader::smi
