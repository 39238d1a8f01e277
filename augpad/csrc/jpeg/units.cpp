#include "jpeg/units.h"

#include <cstring>

namespace augpad::jpeg {
namespace {

const EntropyLoops& entropy = pick_entropy_loops();

constexpr Byte kFirstRestart = 0xD0;
constexpr const char* kCutOff = "its data ends before its last pixel";

}  // namespace

UnitReader::UnitReader(const Header& header, CodeSpace& space, MarkIndex* making)
    : space_(space),
      making_(making),
      columns_(header.unit_columns()),
      interval_(header.restart_interval ? header.restart_interval : columns_ * header.unit_rows()) {
  strip(header.scan);
  build_tables(header);
}

// In a file, a byte FF of the code is followed by 00, and any other FF starts a marker. The code
// ends at the first marker that is not the next restart.
void UnitReader::strip(Bytes scan) {
  Byte* const start = space_.code.reserve(scan.size + kOverrunBytes);
  Byte* to = start;
  std::vector<Index>& ends = space_.interval_ends;
  ends.clear();
  for (const Byte *from = scan.data, *const end = from + scan.size; from < end; ++from) {
    const void* const found = std::memchr(from, 0xff, end - from);
    const Byte* const stop = found ? static_cast<const Byte*>(found) : end;
    to = std::copy(from, stop, to);
    for (from = stop; from < end && *from == 0xff;) ++from;
    if (from == end) break;
    if (*from == 0) {
      *to++ = 0xff;
    } else if (*from == kFirstRestart + ends.size() % 8) {
      ends.push_back(8 * (to - start));
    } else {
      break;
    }
  }
  ends.push_back(8 * (to - start));
  std::memset(to, 0, kOverrunBytes);
  scan_.code = start;
}

void UnitReader::build_tables(const Header& header) {
  const DcTable* dc = nullptr;
  const AcTable* ac = nullptr;
  for (int i = 0; i < header.components; ++i) {
    const Component& own = header.component[i];
    if (i == 0 || own.dc_code != header.component[i - 1].dc_code)
      space_.dc[i].build(own.dc_code, false), dc = &space_.dc[i];
    if (i == 0 || own.ac_code != header.component[i - 1].ac_code)
      space_.ac[i].build(own.ac_code, true), ac = &space_.ac[i];
    const int across = i == 0 ? header.across : 1, down = i == 0 ? header.down : 1;
    for (int block = 0; block < across * down; ++block) {
      const int row = i == 0 ? block / across : i + 1;
      Scan::Block& added = scan_.blocks[scan_.block_count++] = {dc, ac, i, {}};
      for (int unit = 0; unit < kRunUnits; ++unit) {
        const int column = unit * across + block % across;
        added.starts[unit] = static_cast<std::uint16_t>(row * kRunValues + block_start(column));
      }
    }
  }
}

void UnitReader::jump_near(const MarkIndex& index, Index row, Index column) {
  mark_ = index.at(row, column);
  unit_ = row * columns_ + column - column % index.spacing();
}

void UnitReader::read(Index units, std::uint16_t* run) {
  const std::vector<Index>& ends = space_.interval_ends;
  for (Index done = 0; done < units;) {
    const std::size_t interval = unit_ / interval_;
    if (interval >= ends.size() || mark_.position > ends[interval]) throw Damaged(kCutOff);
    Index count = std::min(units - done, interval_ - unit_ % interval_);
    if (making_) {
      const Index column = unit_ % columns_, past_mark = column % making_->spacing();
      if (past_mark == 0) making_->add(mark_);
      count = std::min({count, making_->spacing() - past_mark, columns_ - column});
    }
    if (!(run ? entropy.decode : entropy.skip)(scan_, mark_, ends[interval], count, run, done))
      throw Damaged(mark_.position > ends.back() ? kCutOff : "its data is damaged");
    done += count;
    unit_ += count;
    if (unit_ % interval_ == 0) mark_ = {static_cast<std::uint32_t>(ends[interval]), {}};
  }
}

}  // namespace augpad::jpeg
