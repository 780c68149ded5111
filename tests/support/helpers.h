#pragma once

#include <gtest/gtest.h>

#include <string>
#include <string_view>

#include "base/status.h"

namespace ganglion::test {

// A new empty folder, removed with its content when this goes out of scope.
class TempDir {
 public:
  TempDir();
  ~TempDir();
  TempDir(const TempDir&) = delete;
  TempDir& operator=(const TempDir&) = delete;

  const std::string& path() const { return path_; }
  // Writes a file in the folder and returns its path.
  std::string write(const std::string& name, std::string_view content) const;

 private:
  std::string path_;
};

::testing::AssertionResult fails_with(const Status& status, std::string_view words);

// The value of a Result that must have succeeded. A failure ends the test with its message.
template <typename T>
T must(Result<T> result) {
  if (!result.ok()) throw std::runtime_error(result.status().message());
  return *std::move(result);
}

inline void must(const Status& status) {
  if (!status.ok()) throw std::runtime_error(status.message());
}

}  // namespace ganglion::test
