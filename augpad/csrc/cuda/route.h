// Takes a sample through the passes of a route. One kernel holds them all.
//
// Small samples have a block each, which runs every pass in one launch and keeps the results in
// its shared memory. Large ones have several blocks, and a launch for each pass.
#pragma once

#include "cuda/work.h"

// As many bytes as the launch asks for.
extern __shared__ double augpad_spare[];

namespace augpad {

// Memory with a slot for each sample.
struct Slots {
  Byte* data;
  Index stride;

  Byte* of(Index sample) const { return data + sample * stride; }
};

// The kernel's one argument, all in words of 64 bits. cuda/_kernel.py fills it.
template <int Rank, int Shared>
struct Launch {
  Index first_pass, stop_pass;
  Index samples, blocks;  // the latter for each sample
  Slots source, target;
  Slots spare[2];  // the passes write them in turns; without `data`, they are in shared memory
  Slots held;
  const Byte* constants;
  const Index* table;  // a row for each parameter that is drawn, with a column for each sample
  const Index* picks;  // which source sample each one takes, or null for its own
  Indices<Rank> shape, strides;
  Few<Index, Shared> shared;  // the other parameters

  Index sample() const { return blockIdx.x / static_cast<unsigned>(blocks); }
  Index drawn(int row) const { return table[row * samples + sample()]; }
};

template <class Given>
class Walk {
 public:
  // `writers` is how many of the passes write something for the sample.
  Walk(const Given& given, int writers)
      : given_(given),
        sample_(given.sample()),
        team_{blockIdx.x % static_cast<unsigned>(given.blocks), given.blocks},
        writers_left_(writers) {}

  auto source() const {
    Byte* const data = given_.source.of(given_.picks ? given_.picks[sample_] : sample_);
    return Strided<decltype(given_.shape)::size>{data, given_.shape, given_.strides};
  }

  // Gives where the pass's result is, whether this launch makes it or another.
  template <class Pass, int From, int To>
  Strided<To> through(int number, const Pass& pass, const Strided<From>& source,
                      const Indices<To>& shape) {
    --writers_left_;
    Strided<To> target{memory(), shape, {}};
    Index bytes = Pass::to_size;
#pragma unroll
    for (int i = To - 1; i >= 0; --i)
      target.strides[pass.order[i]] = bytes, bytes *= shape[pass.order[i]];
    if (number < given_.first_pass || number >= given_.stop_pass) return target;
    if (bytes > 0) {
      pass.run(Work<From, To>{source, target, team_, given_.held.of(sample_), sample_,
                              given_.samples, given_.source.stride});
    }
    if (number + 1 < given_.stop_pass) __syncthreads();
    return target;
  }

 private:
  // The turns are counted from the end, so that the output's own memory can be the second spare.
  Byte* memory() const {
    if (writers_left_ == 0) return given_.target.of(sample_);
    const Slots spare = writers_left_ % 2 ? given_.spare[0] : given_.spare[1];
    if (spare.data) return spare.of(sample_);
    return reinterpret_cast<Byte*>(augpad_spare) + (writers_left_ % 2 ? 0 : spare.stride);
  }

  const Given& given_;
  const Index sample_;
  const Team team_;
  int writers_left_;
};

}  // namespace augpad
