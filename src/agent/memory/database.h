#pragma once

#include <concepts>
#include <functional>
#include <memory>
#include <span>
#include <variant>
#include <vector>

#include "base/status.h"

struct sqlite3;

namespace ganglion::agent::memory {

// A parameter or a column. Reading it as another kind gives zero or "".
class Value {
 public:
  Value() = default;
  Value(std::integral auto whole) : held_(static_cast<int64_t>(whole)) {}
  Value(double number) : held_(number) {}
  Value(std::string text) : held_(std::move(text)) {}
  Value(const char* text) : held_(std::string(text)) {}
  template <typename T>
  Value(const std::optional<T>& maybe) : Value(maybe ? Value(*maybe) : Value()) {}

  bool is_null() const { return held_.index() == 0; }
  int64_t whole() const;
  double number() const;
  const std::string& text() const;
  std::optional<bool> flag() const {
    return is_null() ? std::nullopt : std::optional(whole() != 0);
  }

 private:
  friend class Database;
  std::variant<std::monostate, int64_t, double, std::string> held_;
};

using Row = std::vector<Value>;

// One connection to an SQLite file, for one thread at a time. Errors name the file.
class Database {
 public:
  // Runs those of `migrations` that the file has not had, all or none. A file that has had more, or
  // that another program made, is refused and left as it is.
  static Result<Database> open(const std::string& path,
                               std::span<const std::string_view> migrations);

  Result<std::vector<Row>> query(std::string_view sql, const Row& parameters = {});
  Status run(std::string_view sql, const Row& parameters = {}) {
    return query(sql, parameters).status();
  }
  // The first column of the first row, or null.
  Result<Value> value(std::string_view sql, const Row& parameters = {});
  // Keeps what `work` wrote only if it succeeds.
  Status transact(const std::function<Status()>& work);

 private:
  Database() = default;
  Status error() const;
  Result<size_t> version(size_t newest);

  std::string path_;
  std::shared_ptr<sqlite3> connection_;
};

}  // namespace ganglion::agent::memory
