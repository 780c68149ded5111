#include "agent/memory/database.h"

#include <sqlite3.h>

namespace ganglion::agent::memory {
namespace {

constexpr int64_t kApplicationId = 0x47414e47;  // "GANG"
constexpr int kBusyMilliseconds = 2000;

Value column_of(sqlite3_stmt* statement, int column) {
  switch (sqlite3_column_type(statement, column)) {
    case SQLITE_NULL:
      return {};
    case SQLITE_INTEGER:
      return sqlite3_column_int64(statement, column);
    case SQLITE_FLOAT:
      return sqlite3_column_double(statement, column);
    default:
      const auto* bytes = static_cast<const char*>(sqlite3_column_blob(statement, column));
      return bytes == nullptr ? "" : std::string(bytes, sqlite3_column_bytes(statement, column));
  }
}

struct Binder {
  sqlite3_stmt* statement;
  int index;

  int operator()(std::monostate /*null*/) const { return sqlite3_bind_null(statement, index); }
  int operator()(int64_t whole) const { return sqlite3_bind_int64(statement, index, whole); }
  int operator()(double number) const { return sqlite3_bind_double(statement, index, number); }
  int operator()(const std::string& text) const {
    return sqlite3_bind_text64(statement, index, text.data(), text.size(), nullptr, SQLITE_UTF8);
  }
};

}  // namespace

int64_t Value::whole() const {
  const auto* whole = std::get_if<int64_t>(&held_);
  return whole != nullptr ? *whole : 0;
}

double Value::number() const {
  const auto* number = std::get_if<double>(&held_);
  return number != nullptr ? *number : static_cast<double>(whole());
}

const std::string& Value::text() const {
  static const std::string kNoText;
  const auto* text = std::get_if<std::string>(&held_);
  return text != nullptr ? *text : kNoText;
}

Status Database::error() const {
  return failure(Code::kSystem, "{}: {}", path_, sqlite3_errmsg(connection_.get()));
}

Result<size_t> Database::version(size_t newest) {
  GANGLION_ASSIGN(const Value application, value("PRAGMA application_id"));
  GANGLION_ASSIGN(const Value tables, value("SELECT count(*) FROM sqlite_master"));
  if (application.whole() != kApplicationId && tables.whole() > 0) {
    return invalid("{} is another program's database", path_);
  }
  GANGLION_ASSIGN(const Value stored, value("PRAGMA user_version"));
  if (static_cast<size_t>(stored.whole()) > newest) {
    return failure(Code::kUnsupported,
                   "{} has version {}, from a newer Ganglion; this one reads up to version {}",
                   path_, stored.whole(), newest);
  }
  return static_cast<size_t>(stored.whole());
}

Result<Database> Database::open(const std::string& path,
                                std::span<const std::string_view> migrations) {
  Database database;
  database.path_ = path;
  sqlite3* connection = nullptr;
  const int opened = sqlite3_open(path.c_str(), &connection);
  database.connection_.reset(connection, sqlite3_close);
  if (opened != SQLITE_OK) return database.error();
  sqlite3_busy_timeout(connection, kBusyMilliseconds);
  GANGLION_ASSIGN(const size_t found, database.version(migrations.size()));
  // A commit outlives the process without waiting for the disk, which would delay a rule.
  for (const char* setting : {"journal_mode = WAL", "synchronous = NORMAL", "foreign_keys = ON",
                              "journal_size_limit = 8388608"}) {
    GANGLION_TRY(database.run(fmt::format("PRAGMA {}", setting)));
  }
  if (found == migrations.size()) return database;
  GANGLION_TRY(database.transact([&]() -> Status {
    // Again, since another process may have migrated it meanwhile.
    GANGLION_ASSIGN(const size_t done, database.version(migrations.size()));
    std::string script;
    for (const std::string_view step : migrations.subspan(done)) script += step;
    script += fmt::format("PRAGMA application_id = {}; PRAGMA user_version = {};", kApplicationId,
                          migrations.size());
    const int code = sqlite3_exec(connection, script.c_str(), nullptr, nullptr, nullptr);
    return code == SQLITE_OK ? Status() : database.error();
  }));
  return database;
}

Result<std::vector<Row>> Database::query(std::string_view sql, const Row& parameters) {
  sqlite3_stmt* statement = nullptr;
  int code = sqlite3_prepare_v2(connection_.get(), sql.data(), static_cast<int>(sql.size()),
                                &statement, nullptr);
  const std::unique_ptr<sqlite3_stmt, int (*)(sqlite3_stmt*)> owner(statement, sqlite3_finalize);
  for (size_t index = 0; code == SQLITE_OK && index < parameters.size(); ++index) {
    code = std::visit(Binder{statement, static_cast<int>(index) + 1}, parameters[index].held_);
  }
  if (code != SQLITE_OK) return error();
  std::vector<Row> rows;
  while ((code = sqlite3_step(statement)) == SQLITE_ROW) {
    Row& row = rows.emplace_back();
    for (int column = 0; column < sqlite3_column_count(statement); ++column) {
      row.push_back(column_of(statement, column));
    }
  }
  if (code != SQLITE_DONE) return error();
  return rows;
}

Result<Value> Database::value(std::string_view sql, const Row& parameters) {
  GANGLION_ASSIGN(std::vector<Row> rows, query(sql, parameters));
  return rows.empty() ? Value() : std::move(rows[0][0]);
}

Status Database::transact(const std::function<Status()>& work) {
  GANGLION_TRY(run("BEGIN IMMEDIATE"));
  Status status = work();
  if (status.ok()) status = run("COMMIT");
  if (!status.ok()) (void)run("ROLLBACK");
  return status;
}

}  // namespace ganglion::agent::memory
