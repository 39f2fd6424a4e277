#include "reader/import/smi/stamps.h"

#include <chrono>
#include <cmath>
#include <ctime>
#include <string>

#include "absl/algorithm/container.h"
#include "absl/strings/ascii.h"
#include "absl/strings/match.h"
#include "absl/strings/numbers.h"
#include "absl/strings/str_replace.h"
#include "absl/strings/str_split.h"
#include "absl/strings/strip.h"
#include "reader/import/text/spellings.h"

namespace gpuprof::reader::smi {
namespace {

using Words = std::vector<absl::string_view>;

constexpr int64_t kSecondNs = 1'000'000'000;
constexpr int64_t kHourNs = 3600 * kSecondNs;
constexpr int64_t kDayNs = 24 * kHourNs;

std::optional<int64_t> DayOf(int year, int month, int day) {
  if (year < 100) year += 2000;
  if (year < 2000 || year > 2040 || month < 1 || month > 12 || day < 1 ||
      day > 31) {
    return std::nullopt;
  }
  const std::chrono::year_month_day date =
      std::chrono::year(year) / month / day;
  if (!date.ok()) return std::nullopt;
  return std::chrono::sys_days(date).time_since_epoch().count() * kDayNs;
}

std::array<std::optional<int64_t>, 2> DaysOf(absl::string_view text) {
  Words parts = absl::StrSplit(text, absl::ByAnyChar("/-."));
  if (parts.size() == 1 && text.size() == 8) {
    parts = {text.substr(0, 4), text.substr(4, 2), text.substr(6)};
  }
  std::array<int, 3> n = {};
  for (size_t i = 0; i < 3; ++i) {
    if (parts.size() != 3 || !absl::SimpleAtoi(parts[i], &n[i])) return {};
  }
  if (parts[0].size() == 4) {
    return {DayOf(n[0], n[1], n[2]), DayOf(n[0], n[1], n[2])};
  }
  const std::optional<int64_t> day_first = DayOf(n[2], n[1], n[0]);
  return {absl::StrContains(text, '.') ? day_first : DayOf(n[2], n[0], n[1]),
          day_first};
}

// A spreadsheet shows a time with milliseconds as minutes and seconds alone.
std::optional<Stamp> ClockOf(absl::string_view text, absl::string_view half) {
  const std::string plain = absl::StrReplaceAll(text, {{",", "."}});
  Words parts = absl::StrSplit(plain, ':');
  const bool lacks_hours = parts.size() == 2 && absl::StrContains(plain, '.');
  if (parts.size() == 2) {
    parts.insert(lacks_hours ? parts.begin() : parts.end(), "0");
  }
  uint32_t hours = 0;
  uint32_t minutes = 0;
  if (parts.size() != 3 || !absl::SimpleAtoi(parts[0], &hours) ||
      !absl::SimpleAtoi(parts[1], &minutes) || hours > 23 || minutes > 59) {
    return std::nullopt;
  }
  const std::optional<int64_t> ns = ScaledIn(parts[2], kSecondNs);
  if (!ns || *ns < 0 || *ns > 61 * kSecondNs) return std::nullopt;
  if (!half.empty()) hours = hours % 12 + (half == "pm" ? 12 : 0);
  const int64_t all_ns = (int64_t{hours} * 60 + minutes) * 60 * kSecondNs + *ns;
  return Stamp{{all_ns, all_ns}, lacks_hours ? kHourNs : kDayNs};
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
  const std::string digits =
      absl::StrReplaceAll(text.substr(sign + 1), {{":", ""}});
  uint32_t number = 0;
  if ((digits.size() != 2 && digits.size() != 4) ||
      !absl::SimpleAtoi(digits, &number)) {
    return std::nullopt;
  }
  if (digits.size() == 2) number *= 100;
  const int64_t ns =
      (int64_t{number} / 100 * 60 + number % 100) * 60 * kSecondNs;
  const bool ahead = text[sign] == '+';
  text = text.substr(0, sign);
  return ahead ? ns : -ns;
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
