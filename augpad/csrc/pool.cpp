#include "pool.h"

#include <algorithm>
#include <atomic>
#include <chrono>
#include <condition_variable>
#include <exception>
#include <mutex>
#include <system_error>
#include <thread>

#if !defined(_WIN32)
#include <pthread.h>
#include <signal.h>
#endif

namespace augpad {
namespace {

struct Job {
  Job(Index count, const std::function<void(Index)>& task) : count(count), task(task) {}

  // Tasks are claimed, not dealt, so a helper that wakes late holds nobody up.
  void work() noexcept {
    try {
      for (Index i; (i = next++) < count;) task(i);
    } catch (...) {
      if (!failed.exchange(true)) error = std::current_exception();
    }
  }

  const Index count;
  const std::function<void(Index)>& task;
  std::atomic<Index> next{0};
  std::atomic<int> helpers{0};
  std::atomic<bool> failed{false};
  std::exception_ptr error;
};

// A thread starts with the signal mask of the one that starts it. Ours must leave signals to the
// program's threads, which may be waiting for them. Those for a fault stay, to reach faulthandler.
struct SignalsBlocked {
#if !defined(_WIN32)
  SignalsBlocked() {
    sigset_t blocked;
    sigfillset(&blocked);
    for (int fault : {SIGSEGV, SIGBUS, SIGFPE, SIGILL, SIGABRT}) sigdelset(&blocked, fault);
    pthread_sigmask(SIG_BLOCK, &blocked, &before);
  }
  ~SignalsBlocked() { pthread_sigmask(SIG_SETMASK, &before, nullptr); }
  sigset_t before;
#endif
};

class Pool {
 public:
  void run(Job& job, int helpers) {
    const std::unique_lock turn(turn_, std::try_to_lock);
    if (turn) invite(&job, helpers);
    job.work();
    if (turn) invite(nullptr, 0);
    // At most one task each is left, which is sooner done than a sleeping thread is woken.
    while (job.helpers.load() != 0) std::this_thread::yield();
  }

 private:
  void invite(Job* job, int helpers) {
    try {
      for (; started_ < helpers; ++started_) {
        [[maybe_unused]] const SignalsBlocked blocked{};
        std::thread([this] { serve(); }).detach();
      }
    } catch (const std::system_error&) {
      // Out of threads: those that did start, and the caller, do the work.
    }
    {
      const std::lock_guard lock(mutex_);
      job_ = job;
      seats_ = helpers;
    }
    for (int i = 0; i < helpers; ++i) wake_.notify_one();
  }

  [[noreturn]] void serve() {
    for (;;) {
      // Waking takes as long as copying a photo, so stay up in case another call follows.
      const auto bedtime = std::chrono::steady_clock::now() + std::chrono::microseconds(100);
      while (seats_ == 0 && std::chrono::steady_clock::now() < bedtime) std::this_thread::yield();
      std::unique_lock lock(mutex_);
      wake_.wait(lock, [this] { return seats_ > 0; });
      --seats_;
      Job& job = *job_;
      ++job.helpers;
      lock.unlock();
      job.work();
      --job.helpers;
    }
  }

  std::mutex turn_, mutex_;
  std::condition_variable wake_;
  Job* job_ = nullptr;
  std::atomic<int> seats_{0};  // changed under the mutex only
  int started_ = 0;
};

// Never destroyed, as its threads sleep on it until the process ends. A forked child has none of
// those threads and maybe a locked mutex, so it abandons the parent's pool for a new one.
Pool* pool = [] {
#if !defined(_WIN32)
  pthread_atfork(nullptr, nullptr, [] { pool = new Pool; });
#endif
  return new Pool;
}();

}  // namespace

void run_in_parallel(Index count, int threads, const std::function<void(Index)>& task) {
  Job job(count, task);
  pool->run(job, static_cast<int>(std::min<Index>(threads, count)) - 1);
  if (job.error) std::rethrow_exception(job.error);
}

}  // namespace augpad
