#pragma once

#include <cstdint>
#include <ctime>
#include <optional>
#include <vector>

#include "agent/notes/words.h"
#include "base/status.h"

namespace ganglion::agent {

// When a note holds. Whatever it does not restrict is always true.
class Schedule {
 public:
  // Reads hours ("02:00-04:00", "2am to 4am", "at night"), weekdays and ISO dates. They are in the
  // machine's time zone unless the note says UTC or GMT. Fails on a date that does not exist.
  static Result<Schedule> read(Words words);

  bool holds_at(int64_t unix_seconds) const;
  bool has_ended_by(int64_t unix_seconds) const;
  // "always", or such as "02:00-04:00, Mon Tue, until 2027-01-31 (UTC)".
  std::string to_string() const;

 private:
  static constexpr int kNever = 99991231;

  struct Hours {
    int from_minute = 0;
    int to_minute = 0;  // Earlier than `from_minute` when the hours span midnight.
  };

  std::optional<std::tm> parts_of(int64_t unix_seconds) const;
  void read_hours(Words words);
  void read_named_hours(Words words);
  void read_weekdays(Words words);
  Status read_dates(Words words);

  std::vector<Hours> hours_;
  bool outside_hours_ = false;
  uint8_t weekdays_ = 0;  // Bit 0 is Sunday; no bits means every day.
  int first_date_ = 0;    // As the number YYYYMMDD.
  int last_date_ = kNever;
  bool utc_ = false;
};

}  // namespace ganglion::agent
