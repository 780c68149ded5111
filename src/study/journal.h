#pragma once

#include <tuple>

#include "base/descriptor.h"
#include "base/status.h"
#include "study/trial.h"

namespace ganglion::study {

// What a journal's lines of JSON add up to. A later trial replaces an earlier one of its round.
struct Records {
  std::map<std::string, std::string> conditions;
  std::map<std::tuple<std::string, std::string, Round>, Trial> trials;
  size_t sittings = 0;

  // Every line must be whole.
  static Result<Records> parse(std::string_view lines);
  void add(Trial trial);
  const Trial* find(const std::string& model, const std::string& target, Round round) const;
};

// The file from which an experiment resumes. It is only appended to, by one process at a time.
class Journal {
 public:
  static constexpr size_t kMaxBytes = size_t{256} << 20;

  // Makes the folder if need be. A last line that a crash cut short is dropped.
  static Result<Journal> open(const std::string& folder);

  const Records& records() const { return records_; }
  // Notes a condition of the experiment, or fails with kMismatch if it was different before.
  Status hold(const std::string& condition, const std::string& value);
  // On disk when this returns.
  Status add(Trial trial);

 private:
  Status append(std::string line);

  std::string path_;
  Descriptor file_;
  Records records_;
  size_t sitting_ = 0;
};

}  // namespace ganglion::study
