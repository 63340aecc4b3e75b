#include "pg/boundary.h"

#include <new>

namespace idem::pg::detail {
namespace {

// What PG_TRY saves, restored however the frame is left.
class ErrorStacks : Scoped {
 public:
  ~ErrorStacks() {
    PG_exception_stack = handler_;
    error_context_stack = context_;
  }

 private:
  sigjmp_buf* handler_ = PG_exception_stack;
  ErrorContextCallback* context_ = error_context_stack;
};

// An exception's contents, in storage that outlives the catch block and needs no freeing.
struct Report {
  int code;
  std::array<char, 2048> message;
  std::array<char, 1024> hint;

  void set(SqlState state, std::string_view message_text, std::string_view hint_text = {}) {
    const std::string_view letters = state.code;
    code = MAKE_SQLSTATE(letters[0], letters[1], letters[2], letters[3], letters[4]);
    copy(message_text, message);
    copy(hint_text, hint);
  }

  static void copy(std::string_view text, std::span<char> target) {
    const int room = static_cast<int>(target.size() - 1);
    const int size = pg_mbcliplen(text.data(), static_cast<int>(text.size()), room);
    target[text.copy(target.data(), size)] = '\0';
  }
};

}  // namespace

void run_guarded(Callback callback, void* closure) {
  const ErrorStacks restore;
  sigjmp_buf handler;
  if (sigsetjmp(handler, 0) != 0) throw ServerError{};
  PG_exception_stack = &handler;
  callback(closure);
}

void run_entered(Callback callback, void* closure) {
  static Report report;
  bool from_server = false;
  try {
    callback(closure);
    return;
  } catch (const ServerError&) {
    from_server = true;
  } catch (const Error& error) {
    report.set(error.state(), error.what(), error.hint());
  } catch (const std::bad_alloc&) {
    report.set({"53200"}, "out of memory");
  } catch (const std::exception& error) {
    report.set(sqlstate::internal, error.what());
  } catch (...) {
    report.set(sqlstate::internal, "unknown C++ exception");
  }
  if (from_server) PG_RE_THROW();
  ereport(ERROR, errcode(report.code), errmsg_internal("%s", report.message.data()),
          report.hint[0] != '\0' ? errhint("%s", report.hint.data()) : 0);
}

}  // namespace idem::pg::detail
