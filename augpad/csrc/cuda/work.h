// What a pass is given on a GPU, and how its threads share that out.
//
// Each other file here has a function `name_pass(pass, work)`, for the form of that name. The type
// of `pass` is written by cuda/_text.py: its settings are constants, and its members are one
// sample's parameters. All threads of a block call the function together, so it may use barriers.
#pragma once

#include "pixels/elements.h"

namespace augpad {

constexpr int kThreads = 256;  // of a block; the same as in cuda/_text.py

template <class T, int Count>
struct Few {
  static constexpr int size = Count;
  T values[Count ? Count : 1];

  T& operator[](Index i) { return values[i]; }
  const T& operator[](Index i) const { return values[i]; }
};

// A setting that is a list.
template <class T, T... Values>
struct List {
  static constexpr int size = sizeof...(Values);

  static constexpr bool has([[maybe_unused]] T value) { return ((Values == value) || ...); }
  constexpr T operator[](Index i) const {
    const T values[] = {Values..., T{}};
    return values[i];
  }
};

// A setting of so many bytes, in the device's memory.
template <Index Size>
struct Bytes {
  static constexpr Index size = Size;
  const Byte* data;

  // Of a fill, which has one element for all channels or one for each.
  const Byte* element(Index channel, Index item_size) const {
    return data + (Size > item_size ? channel * item_size : 0);
  }
};

// A setting of reals. They lie there as doubles and then as floats, as most GPUs narrow slowly.
template <int Count>
struct Reals {
  static constexpr int size = Count;
  const Byte* data;

  // If there is only one, it serves every `i`.
  template <class Real>
  Real at(Index i) const {
    const Byte* const first = sizeof(Real) == 8 ? data : data + 8 * Count;
    return read_element<Real>(first + (Count > 1 ? i * sizeof(Real) : 0));
  }
};

AUGPAD_PIXEL Index least(Index a, Index b) { return a < b ? a : b; }
AUGPAD_PIXEL Index most(Index a, Index b) { return a < b ? b : a; }
AUGPAD_PIXEL Index parts(Index whole, Index each) { return (whole + each - 1) / each; }

template <int Rank>
using Indices = Few<Index, Rank>;

// One sample's memory. Strides are in bytes.
template <int Rank>
struct Strided {
  Byte* data;
  Indices<Rank> shape, strides;

  Byte* operator[](const Indices<Rank>& at) const {
    Index offset = 0;
#pragma unroll
    for (int axis = 0; axis < Rank; ++axis) offset += at[axis] * strides[axis];
    return data + offset;
  }
  // An axis that is missing, and so is -1, has one element.
  Index length(int axis) const { return axis < 0 ? 1 : shape[axis]; }
  Index stride(int axis) const { return axis < 0 ? 0 : strides[axis]; }
};

template <int Rank>
AUGPAD_PIXEL Index count_of(const Indices<Rank>& shape) {
  Index count = 1;
#pragma unroll
  for (int axis = 0; axis < Rank; ++axis) count *= shape[axis];
  return count;
}

// It is 0 along an axis that is missing.
template <int Axis, int Rank>
AUGPAD_PIXEL Index index_along(const Indices<Rank>& at) {
  return Axis < 0 ? 0 : at[Axis < 0 ? 0 : Axis];
}

AUGPAD_PIXEL void write_low_bits(Byte* to, Index bits, Index size) {
  if (size == 1) *to = static_cast<Byte>(bits);
  if (size == 2) write_element(to, static_cast<Bits16>(bits));
  if (size == 4) write_element(to, static_cast<Bits32>(bits));
  if (size == 8) write_element(to, bits);
}

// The blocks that share some work, and which of them this is.
struct Team {
  Index block, blocks;
};

AUGPAD_PIXEL Team alone() { return {0, 1}; }

// The target is dense, not empty, and apart from the source.
template <int From, int To>
struct Work {
  Strided<From> source;
  Strided<To> target;
  Team team;
  Byte* held;                            // the sample's memory that lasts from pass to pass
  Index sample, samples, sample_stride;  // the last is that of the route's own source
};

// Calls `body(at)` for this thread's share of the indices. `order` has the outermost axis first.
template <int Rank, class Order, class Body>
AUGPAD_PIXEL void for_each_index(const Indices<Rank>& shape, Order order, Team team, Body body) {
  Index first = team.block * kThreads + threadIdx.x, stride = team.blocks * kThreads;
  if (first >= count_of(shape)) return;
  // The stride is added digit by digit, as a division for each element would cost most of the time.
  Indices<Rank> at, step;
#pragma unroll
  for (int i = Rank - 1; i > 0; --i) {
    const int axis = order[i];
    at[axis] = first % shape[axis], first /= shape[axis];
    step[axis] = stride % shape[axis], stride /= shape[axis];
  }
  const int outermost = order[0];
  at[outermost] = first;
#pragma unroll 1
  while (at[outermost] < shape[outermost]) {
    body(at);
    bool carries = false;
#pragma unroll
    for (int i = Rank - 1; i > 0; --i) {
      const int axis = order[i];
      at[axis] += step[axis] + carries;
      carries = at[axis] >= shape[axis];
      if (carries) at[axis] -= shape[axis];
    }
    at[outermost] += stride + carries;
  }
}

// A block finds a statistic alone, so that no block waits for another and sums have one order.
// All blocks of a team then repeat that work, so such a team is kept this small.
constexpr Index kFewBlocks = 8, kAnyBlocks = Index{1} << 31;

// Splits the team over so many parts, and calls `body(part, its team)` for this block's share.
template <class Body>
AUGPAD_PIXEL void for_each_part(Index count, Team team, Index most_blocks, Body body) {
  const Index blocks = most(least(team.blocks / count, most_blocks), 1);
#pragma unroll 1
  for (Index turn = team.block; turn < count * blocks; turn += team.blocks)
    body(turn / blocks, Team{turn % blocks, blocks});
}

// The block's own memory, which all passes use. Whoever is about to write it calls `claim` first.
struct Workspace {
  static constexpr int kBytes = 8192;

  // Waits until no thread needs what it holds.
  template <class T>
  static T* claim() {
    __syncthreads();
    return reinterpret_cast<T*>(words());
  }

 private:
  static double* words() {
    __shared__ double memory[kBytes / 8];
    return memory;
  }
};

// Combines the values of all the block's threads, always in the same order. Each gets the result.
template <class T, class Combine>
AUGPAD_PIXEL T over_block(T own, Combine combine) {
  T* const all = Workspace::claim<T>();
  all[threadIdx.x] = own;
#pragma unroll 1
  for (unsigned half = kThreads / 2; half > 0; half /= 2) {
    __syncthreads();
    if (threadIdx.x < half) all[threadIdx.x] = combine(all[threadIdx.x], all[threadIdx.x + half]);
  }
  __syncthreads();
  return all[0];
}

AUGPAD_PIXEL double sum_over_block(double own) {
  return over_block(own, [](double a, double b) { return a + b; });
}

}  // namespace augpad
