#include "agent/notes/schedule.h"

#include <algorithm>
#include <array>
#include <chrono>

#include "base/text.h"

namespace ganglion::agent {
namespace {

constexpr int kHour = 60;
constexpr int kDay = 24 * kHour;
constexpr uint8_t kWeekend = 0b1000001;
constexpr uint8_t kAllDays = 0b1111111;

struct ClockTime {
  int minute = 0;
  bool is_explicit = false;  // It has a colon, "am" or "pm", so it cannot be some other number.
  bool has_half = false;
};

std::optional<ClockTime> clock_time(std::string_view text) {
  if (text == "midnight") return ClockTime{0, true, true};
  if (text == "noon") return ClockTime{12 * kHour, true, true};
  for (const std::string_view zone : {"utc", "gmt", "z"}) {
    if (text.ends_with(zone)) text.remove_suffix(zone.size());
  }
  const bool is_pm = text.ends_with("pm");
  const bool has_half = is_pm || text.ends_with("am");
  if (has_half) text.remove_suffix(2);
  const size_t colon = text.find(':');
  const bool has_colon = colon != std::string_view::npos;
  const auto hour = whole_number(text.substr(0, colon), has_half ? 12 : 24);
  const auto minute = has_colon ? whole_number(text.substr(colon + 1, 2), 59) : 0;
  if (!hour || !minute || (has_colon && text.size() < colon + 3)) return std::nullopt;
  const int hours = has_half ? *hour % 12 + (is_pm ? 12 : 0) : *hour;
  return ClockTime{hours * kHour + *minute, has_half || has_colon, has_half};
}

// Splits "2-4am" at its dash and joins "4 am", so that each time is one word.
std::vector<Word> as_time_words(Words words) {
  std::vector<Word> result;
  for (const Word& word : words) {
    const size_t dash = word.text.find('-');
    if (word.is_one_of({"am", "pm"}) && !result.empty()) {
      result.back().text += word.text;
    } else if (dash != std::string::npos && dash > 0 && dash == word.text.rfind('-')) {
      for (const std::string& part :
           {word.text.substr(0, dash), std::string("-"), word.text.substr(dash + 1)}) {
        result.push_back({part, word.begin, word.end, word.clause});
      }
    } else {
      result.push_back(word);
    }
  }
  return result;
}

bool is_inverted(Words words, size_t index) {
  return follows(words, index, 3, {"outside", "except", "excluding"}) ||
         (follows(words, index, 2, {"of"}) && follows(words, index, 3, {"out"}));
}

bool joins_a_range(const Word& word) {
  return word.is_one_of({"-", "to", "until", "till", "through", "thru"});
}

int date_of(const std::tm& parts) {
  return (parts.tm_year + 1900) * 10000 + (parts.tm_mon + 1) * 100 + parts.tm_mday;
}

std::optional<int> weekday(const Word& word) {
  constexpr std::array<std::string_view, 7> kNames{"sunday",   "monday", "tuesday", "wednesday",
                                                   "thursday", "friday", "saturday"};
  std::string_view text = word.text;
  if (text.ends_with("days")) text.remove_suffix(1);
  for (int day = 0; day < 7; ++day) {
    if (text == kNames[day] || text == kNames[day].substr(0, 3)) return day;
  }
  return std::nullopt;
}

}  // namespace

void Schedule::read_hours(Words words) {
  for (size_t index = 0; index < words.size(); ++index) {
    auto from = clock_time(words[index].text);
    if (!from) continue;
    const bool is_range =
        index + 2 < words.size() &&
        (joins_a_range(words[index + 1]) ||
         (words[index + 1].text == "and" && follows(words, index, 1, {"between"})));
    const auto to = is_range ? clock_time(words[index + 2].text) : std::nullopt;
    if (to && (from->is_explicit || to->is_explicit)) {
      // "2-4pm" starts in the afternoon, and "9-5pm" in the morning.
      if (!from->has_half && to->has_half && from->minute + 12 * kHour < to->minute) {
        from->minute += 12 * kHour;
      }
      hours_.push_back({from->minute, to->minute});
      outside_hours_ |= is_inverted(words, index);
      index += 2;
    } else if (from->is_explicit && follows(words, index, 1, {"after"})) {
      hours_.push_back({from->minute, from->minute >= 17 * kHour ? 6 * kHour : kDay});
    } else if (from->is_explicit && follows(words, index, 1, {"before", "until", "till"})) {
      hours_.push_back({0, from->minute});
    } else if (from->is_explicit && follows(words, index, 1, {"at", "around"})) {
      hours_.push_back({from->minute, (from->minute + kHour) % kDay});
    }
  }
}

void Schedule::read_named_hours(Words words) {
  for (size_t index = 0; index < words.size(); ++index) {
    const Word& word = words[index];
    if (word.is_one_of({"night", "nights", "nightly", "overnight", "nighttime"}) &&
        !follows(words, index, 2, {"day", "last"})) {
      hours_.push_back({20 * kHour, 7 * kHour});
    } else if (word.text == "hours" &&
               follows(words, index, 1, {"business", "office", "working"})) {
      hours_.push_back({8 * kHour, 18 * kHour});
    } else {
      continue;
    }
    outside_hours_ |= is_inverted(words, index);
  }
}

void Schedule::read_weekdays(Words words) {
  for (size_t index = 0; index < words.size(); ++index) {
    const Word& word = words[index];
    const size_t start = index;
    uint8_t days = 0;
    const auto first = weekday(word);
    const auto last = first && index + 2 < words.size() && joins_a_range(words[index + 1])
                          ? weekday(words[index + 2])
                          : std::nullopt;
    if (word.is_one_of({"weekend", "weekends"})) {
      days = kWeekend;
    } else if (word.is_one_of({"weekday", "weekdays"})) {
      days = kAllDays ^ kWeekend;
    } else if (first && last) {
      for (int day = *first; days == 0 || day != (*last + 1) % 7; day = (day + 1) % 7)
        days |= 1 << day;
      index += 2;
    } else if (first &&
               (word.text.ends_with("days") || follows(words, index, 1, {"every", "each", "on"}) ||
                (weekdays_ != 0 && index > 0))) {
      // "Until Friday" and "since Monday" name one unknown date, not a day of every week.
      days = 1 << *first;
    }
    if (days != 0) weekdays_ |= is_inverted(words, start) ? kAllDays ^ days : days;
  }
}

Status Schedule::read_dates(Words words) {
  for (size_t index = 0; index < words.size(); ++index) {
    const std::string_view text = words[index].text;
    if (text.size() < 10 || text[4] != '-' || text[7] != '-') continue;
    const auto year = whole_number(text.substr(0, 4), 9999);
    const auto month = whole_number(text.substr(5, 2), 99);
    const auto day = whole_number(text.substr(8, 2), 99);
    if (!year || !month || !day) continue;
    if (!(std::chrono::year(*year) / *month / *day).ok())
      return invalid("'{}' is not a date", text);
    const int date = *year * 10000 + *month * 100 + *day;
    const bool starts_range = index + 2 < words.size() && joins_a_range(words[index + 1]) &&
                              words[index + 2].text.size() == 10 && words[index + 2].text[4] == '-';
    // A date with no such word before it is the day that the note was written.
    if (follows(words, index, 2,
                {"until", "till", "through", "thru", "expires", "expired", "ends", "before"}) ||
        (first_date_ != 0 && follows(words, index, 1, {"to", "and", "-"}))) {
      last_date_ = date;
    } else if (starts_range ||
               follows(words, index, 1, {"from", "since", "after", "starting", "between"})) {
      first_date_ = date;
    } else if (follows(words, index, 1, {"on"})) {
      first_date_ = last_date_ = date;
    }
  }
  return {};
}

Result<Schedule> Schedule::read(Words words) {
  Schedule schedule;
  const std::vector<Word> time_words = as_time_words(words);
  schedule.read_hours(time_words);
  if (schedule.hours_.empty()) schedule.read_named_hours(time_words);
  schedule.read_weekdays(time_words);
  GANGLION_TRY(schedule.read_dates(words));
  schedule.utc_ = std::any_of(words.begin(), words.end(), [](const Word& word) {
    return word.text.ends_with("utc") || word.text.ends_with("gmt") || word.text.ends_with("0z");
  });
  return schedule;
}

std::optional<std::tm> Schedule::parts_of(int64_t unix_seconds) const {
  const auto time = static_cast<time_t>(unix_seconds);
  std::tm parts{};
  if ((utc_ ? gmtime_r(&time, &parts) : localtime_r(&time, &parts)) == nullptr) return std::nullopt;
  return parts;
}

bool Schedule::has_ended_by(int64_t unix_seconds) const {
  const auto parts = parts_of(unix_seconds);
  return parts && date_of(*parts) > last_date_;
}

std::string Schedule::to_string() const {
  constexpr std::array<const char*, 7> kDays{"Sun", "Mon", "Tue", "Wed", "Thu", "Fri", "Sat"};
  std::vector<std::string> parts;
  parts.reserve(hours_.size());
  for (const auto& [from, to] : hours_) {
    parts.push_back(fmt::format("{}{:02}:{:02}-{:02}:{:02}", outside_hours_ ? "outside " : "",
                                from / kHour, from % kHour, to / kHour, to % kHour));
  }
  std::vector<std::string> days;
  for (size_t day = 1; day <= 7; ++day) {
    if ((weekdays_ >> day % 7 & 1) != 0) days.emplace_back(kDays.at(day % 7));
  }
  if (!days.empty()) parts.push_back(joined(days, " "));
  const auto add_date = [&](std::string_view word, int date) {
    parts.push_back(
        fmt::format("{} {:04}-{:02}-{:02}", word, date / 10000, date / 100 % 100, date % 100));
  };
  if (first_date_ != 0) add_date("from", first_date_);
  if (last_date_ != kNever) add_date("until", last_date_);
  return parts.empty() ? "always" : joined(parts, ", ") + (utc_ ? " (UTC)" : " (local time)");
}

bool Schedule::holds_at(int64_t unix_seconds) const {
  const auto known = parts_of(unix_seconds);
  if (!known) return true;
  const std::tm& parts = *known;
  const int date = date_of(parts);
  const int minute = parts.tm_hour * kHour + parts.tm_min;
  const bool in_hours = std::any_of(hours_.begin(), hours_.end(), [&](const Hours& h) {
    return h.from_minute < h.to_minute ? minute >= h.from_minute && minute < h.to_minute
                                       : minute >= h.from_minute || minute < h.to_minute;
  });
  return date >= first_date_ && date <= last_date_ &&
         (weekdays_ == 0 || (weekdays_ >> parts.tm_wday & 1) != 0) &&
         (hours_.empty() || in_hours != outside_hours_);
}

}  // namespace ganglion::agent
