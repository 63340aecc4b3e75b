// The one boundary between the server's errors and C++ exceptions.
//
// ereport jumps over destructors, and an exception must not cross a C frame. So C++ calls the server inside
// guarded(), which turns the jump into a ServerError, and the server calls C++ inside enter(), which turns
// any exception into a jump. The server's error stays on its own stack meanwhile, so it arrives unchanged.
// Nothing else catches: every exception ends in an abort, which frees whatever the server had handed out.
#pragma once

#include <exception>
#include <type_traits>

#include "core/base/error.h"
#include "pg/server.h"

namespace idem::pg {

struct ServerError {};

namespace detail {
using Callback = void (*)(void*);
void run_guarded(Callback callback, void* closure);
void run_entered(Callback callback, void* closure);

template <class Body>
auto run_through(void (*runner)(Callback, void*), Body body) {
  using Result = std::invoke_result_t<Body>;
  if constexpr (std::is_void_v<Result>) {
    runner([](void* closure) { (*static_cast<Body*>(closure))(); }, &body);
  } else {
    static_assert(std::is_trivially_destructible_v<Result>, "a jump would skip the destructor");
    Result result{};
    run_through(runner, [&] { result = body(); });
    return result;
  }
}
}  // namespace detail

// Calls the server. `body` must hold no object with a destructor.
template <class Body>
auto guarded(Body body) {
  return detail::run_through(detail::run_guarded, body);
}

// Runs C++ for the server. The caller must hold no object with a destructor.
template <class Body>
auto enter(Body body) {
  return detail::run_through(detail::run_entered, body);
}

// The same, but an error's log entry leaves out the statement, and the context, which can quote it.
template <class Body>
auto enter_unlogged(Body body) {
  ErrorContextCallback hide{error_context_stack,
                            [](void*) {
                              errhidestmt(true);
                              errhidecontext(true);
                            },
                            nullptr};
  error_context_stack = &hide;
  const auto result = enter(body);
  error_context_stack = hide.previous;
  return result;
}

// For destructors: gives something back to the server, unless an abort is about to do that.
template <class Body>
void tidy(Body body) {
  if (std::uncaught_exceptions() == 0) guarded(body);
}

// A base for objects that hold something of the server's for a scope.
class Scoped {
 public:
  Scoped() = default;
  Scoped(const Scoped&) = delete;
  Scoped& operator=(const Scoped&) = delete;
};

inline void check_cancel() {
  if (INTERRUPTS_PENDING_CONDITION()) guarded([] { CHECK_FOR_INTERRUPTS(); });
}

}  // namespace idem::pg
