// Before 3.14, an exiting Python ends a daemon thread that asks for the GIL by unwinding its stack.
// `without_unwinding` stops that in our frames, but torch's come first, and abort the process. Our
// calls enter torch for a draw even on arrays. So such a thread sleeps instead, as it does in 3.14.
#include "python/entries.h"

namespace augpad {
namespace {

#if PY_VERSION_HEX < 0x030e0000
std::thread::id exiting_thread;
std::terminate_handler earlier_handler = std::abort;

void sleep_or_terminate() {
#if PY_VERSION_HEX < 0x030d0000
  const bool is_finalizing = _Py_IsFinalizing();
#else
  const bool is_finalizing = Py_IsFinalizing();
#endif
  if (is_finalizing && !std::current_exception() && std::this_thread::get_id() != exiting_thread) {
    sleep_for_ever();
  }
  earlier_handler();
}
#endif

}  // namespace

void prepare_for_exit() {
#if PY_VERSION_HEX < 0x030e0000
  exiting_thread = std::this_thread::get_id();
  const std::terminate_handler earlier = std::set_terminate(sleep_or_terminate);
  if (earlier && earlier != sleep_or_terminate) earlier_handler = earlier;
#endif
}

}  // namespace augpad
