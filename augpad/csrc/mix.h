// Mixes each sample of a batch with an earlier one. It is no pass, as a pass sees one sample.
#pragma once

#include "basics.h"

namespace augpad {

constexpr Index kWholeShare = Index{1} << 24;
constexpr Index kOpposite = -1;  // a sample's partner has its place in the reversed batch

// One sample's dense memory. "Rows" and "columns" are H and W, the outer one first.
struct MixShape {
  Index planes, rows, lines, columns, inner;  // `lines` is what lies between the two
};

// What each sample takes from its partner: a share of every value, or else a box.
struct MixDraws {
  const Index *share, *top, *bottom, *left, *right;
};

struct MixJob {
  const Byte* source;  // dense and aligned, like the target, which it may be
  Byte* target;
  Scalar type;
  Index element_size, samples;
  MixShape shape;
  MixDraws draws;
  Index shift;  // the partner is so many samples before, cyclically, or `kOpposite`
};

void mix(const MixJob& job, int threads);

}  // namespace augpad
