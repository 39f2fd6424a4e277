// Parses the timestamps of an nvidia-smi or dcgmi log, including the forms into
// which spreadsheets rewrite them. Ambiguities (day or month first, a missing
// date, daylight saving time) are resolved by comparing consecutive rows.
#include "reader/import/smi/timestamps.h"

#include <cmath>
#include <ctime>
#include <string>

#include "absl/strings/ascii.h"
#include "absl/strings/match.h"
#include "absl/strings/str_replace.h"
#include "absl/strings/str_split.h"
#include "absl/strings/strip.h"
#include "absl/time/time.h"
#include "reader/import/text/parse.h"

namespace gpuprof::reader::smi {
namespace {

constexpr int64_t kSecondNs = 1'000'000'000;
constexpr int64_t kHourNs = 3600 * kSecondNs;
constexpr int64_t kDayNs = 24 * kHourNs;
constexpr int64_t kYear2000Ns = 10'957 * kDayNs;  // Since 1970.

// Parses `text` with the first of the strptime `formats` that matches all of
// it, and returns nanoseconds since 1970. Rejects times after about 2040.
std::optional<int64_t> ParseTime(const std::string& text,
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

// Returns the start of the day for both readings of a date: month first and day
// first. A date with dots always has the day first.
std::array<std::optional<int64_t>, 2> ParseDate(absl::string_view text) {
  const std::string date = absl::StrReplaceAll(text, {{"/", "-"}, {".", "-"}});
  const auto parse = [&date](std::initializer_list<const char*> formats) {
    const std::optional<int64_t> ns = ParseTime(date, formats);
    return ns >= kYear2000Ns ? ns : std::nullopt;
  };
  const auto year_first = parse({"%E4Y-%m-%d", "%E4Y%m%d"});
  if (year_first) return {year_first, year_first};
  const auto day_first = parse({"%d-%m-%E4Y", "%d-%m-%y"});
  return {absl::StrContains(text, '.') ? day_first
                                       : parse({"%m-%d-%E4Y", "%m-%d-%y"}),
          day_first};
}

// Parses a time of day. `am_pm` is "am", "pm" or empty. Also accepts "34:56.7",
// without hours, which is how a spreadsheet shows a time that has milliseconds.
std::optional<Timestamp> ParseTimeOfDay(absl::string_view text,
                                        absl::string_view am_pm) {
  const std::string clock = absl::StrReplaceAll(text, {{",", "."}});
  std::optional<int64_t> ns = ParseTime(clock, {"%H:%M:%E*S", "%H:%M"});
  const bool lacks_hours = !ns;
  if (!ns && absl::StrContains(clock, '.')) ns = ParseTime(clock, {"%M:%E*S"});
  if (!ns) return std::nullopt;
  if (!am_pm.empty()) *ns %= 12 * kHourNs;
  if (am_pm == "pm") *ns += 12 * kHourNs;
  return Timestamp{{ns, ns}, lacks_hours ? kHourNs : kDayNs};
}

// Parses a spreadsheet's serial date, which counts days from 1900. Accepts the
// years from about 2001 to 2039.
std::optional<Timestamp> ParseSerialDate(absl::string_view text) {
  constexpr int64_t kDayMs = kDayNs / 1'000'000;
  constexpr int64_t kDaysTo1970 = 25569;
  const std::optional<int64_t> ms =
      ParseScaled(absl::StrReplaceAll(text, {{",", "."}}), kDayMs);
  if (!ms || *ms < 37'000 * kDayMs || *ms > 51'000 * kDayMs) {
    return std::nullopt;
  }
  const int64_t ns = (*ms - kDaysTo1970 * kDayMs) * 1'000'000;
  return Timestamp{{ns, ns}};
}

// Parses a Unix time in seconds, milliseconds, microseconds or nanoseconds. The
// unit is the one that gives a year from 2001 to 2041.
std::optional<Timestamp> ParseUnixTime(absl::string_view text) {
  constexpr int64_t kYear2001Ns = kSecondNs * kSecondNs;
  for (int64_t scale = kSecondNs; scale >= 1; scale /= 1000) {
    const std::optional<int64_t> ns = ParseScaled(text, scale);
    if (ns >= kYear2001Ns && ns < 2 * kYear2001Ns + kYear2001Ns / 4) {
      return Timestamp{.ns = {ns, ns}, .is_local = false};
    }
  }
  return std::nullopt;
}

// Removes "z", "utc", "+01:00" or "-0500" from the end of `text`, and returns
// that zone's offset from UTC in nanoseconds.
std::optional<int64_t> ConsumeZone(absl::string_view& text) {
  if (absl::ConsumeSuffix(&text, "z") || absl::ConsumeSuffix(&text, "utc")) {
    return 0;
  }
  const size_t sign = text.find_last_of("+-");
  if (sign == absl::string_view::npos || sign < text.find(':')) {
    return std::nullopt;
  }
  // Parsing the zone alone gives midnight of 1 January 1970 in that zone. That
  // is before midnight in UTC for a zone that is ahead, so the offset is its
  // negative.
  const std::optional<int64_t> midnight_ns =
      ParseTime(std::string(text.substr(sign)), {"%Ez"});
  if (!midnight_ns) return std::nullopt;
  text = text.substr(0, sign);
  return -*midnight_ns;
}

// Returns the local zone's offset from UTC in seconds. Uses the C library
// because Abseil does not understand values of TZ such as EST5.
time_t UtcOffsetAt(time_t moment) {
  std::tm local = {};
  return localtime_r(&moment, &local) == nullptr ? 0 : local.tm_gmtoff;
}

// Converts the local times that have a date to UTC. In the hour that repeats
// when daylight saving time ends, chooses the offset that keeps the log's times
// increasing.
void ConvertLocalTimes(const std::vector<Timestamp>& timestamps,
                       std::vector<int64_t>& times) {
  constexpr time_t kDaySeconds = 86'400;
  for (size_t i = 0; i < times.size(); ++i) {
    if (!timestamps[i].is_local || timestamps[i].wrap_ns != 0) continue;
    const time_t local_time = times[i] / kSecondNs;
    // The zone's offsets a day before and a day after are the two candidates.
    const auto with_offset_at = [local_time](time_t moment) {
      return local_time - UtcOffsetAt(moment);
    };
    const time_t early = with_offset_at(local_time - kDaySeconds);
    const time_t late = with_offset_at(local_time + kDaySeconds);
    // `early` and `late` are the time in UTC under each candidate. A candidate
    // is valid if the zone really has that offset at that time. Use `late` if
    // it is valid, and `early` is either invalid or before the previous row.
    const bool early_has_passed = i > 0 && early < times[i - 1] / kSecondNs - 1;
    const bool is_late = with_offset_at(late) == late &&
                         (with_offset_at(early) != early || early_has_passed);
    times[i] += ((is_late ? late : early) - local_time) * kSecondNs;
  }
}

}  // namespace

std::optional<Timestamp> Timestamp::Parse(absl::string_view text) {
  const std::string lower = absl::AsciiStrToLower(text);
  absl::string_view rest = lower;
  const std::optional<int64_t> zone_ns = ConsumeZone(rest);
  std::vector<absl::string_view> words =
      absl::StrSplit(rest, absl::ByAnyChar(" t"), absl::SkipEmpty());
  absl::string_view am_pm;
  if (!words.empty() && (words.back() == "am" || words.back() == "pm")) {
    am_pm = words.back();
    words.pop_back();
  }
  if (words.empty() || words.size() > 2) return std::nullopt;
  std::optional<Timestamp> timestamp = ParseTimeOfDay(words.back(), am_pm);
  if (words.size() == 1) {
    if (!timestamp) timestamp = ParseSerialDate(words[0]);
    return timestamp ? timestamp : ParseUnixTime(words[0]);
  }
  const auto days = ParseDate(words[0]);
  if (!timestamp || timestamp->wrap_ns != kDayNs || (!days[0] && !days[1])) {
    return std::nullopt;
  }
  const auto on_day = [ns = timestamp->ns[0].value_or(0) -
                            zone_ns.value_or(0)](std::optional<int64_t> day) {
    return day ? std::optional(*day + ns) : std::nullopt;
  };
  return Timestamp{.ns = {on_day(days[0]), on_day(days[1])},
                   .is_local = !zone_ns};
}

std::vector<int64_t> ResolveTimes(const std::vector<Timestamp>& timestamps) {
  // Try both date orders, month first and day first. For each, sum the absolute
  // time differences between consecutive rows.
  std::array<std::vector<int64_t>, 2> times;
  std::array<double, 2> distance = {};
  for (size_t order = 0; order < 2; ++order) {
    for (const Timestamp& timestamp : timestamps) {
      if (!timestamp.ns[order]) distance[order] = HUGE_VAL;
      int64_t ns =
          timestamp.ns[order].value_or(timestamp.ns[1 - order].value_or(0));
      const int64_t previous_ns =
          times[order].empty() ? ns : times[order].back();
      // Unwrap a time without a date to the value nearest the previous row's.
      if (timestamp.wrap_ns != 0 && previous_ns < INT64_MAX / 2) {
        ns += (previous_ns - ns + timestamp.wrap_ns / 2) / timestamp.wrap_ns *
              timestamp.wrap_ns;
      }
      distance[order] += std::abs(static_cast<double>(ns - previous_ns));
      times[order].push_back(ns);
    }
  }
  // Choose the order with the smaller sum. At midnight a log advances by a day,
  // which the wrong order reads as a month.
  if (distance[0] != distance[1] || times[0] == times[1]) {
    std::vector<int64_t>& chosen = times[distance[0] <= distance[1] ? 0 : 1];
    ConvertLocalTimes(timestamps, chosen);
    return chosen;
  }
  // Both orders are equally plausible, so the dates are unknown. Return times
  // relative to the first row.
  const int64_t first_ns = times[0].front();
  for (int64_t& ns : times[0]) ns -= first_ns;
  return times[0];
}

}  // namespace gpuprof::reader::smi
