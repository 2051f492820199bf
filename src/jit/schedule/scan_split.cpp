// Passes the totals of the pieces of a divided scan through temporaries.
#include "jit/schedule/scan_split.hpp"

#include <algorithm>

#include "jit/schedule/scans.hpp"

namespace accy::jit {
namespace {

using ir::ScanKind;

/// One for each member of the tuple.
using Tuple = std::vector<TermId>;
using Layouts = std::vector<Layout>;

/// A stage over the same rows with a scan of its own, under the same operator.
class ScanPart : public RowsPart {
 public:
  ScanPart(const Stage& whole, Fit fit, Size columns, Size pieces)
      : RowsPart(whole, fit, columns, true, pieces), whole_(whole), scan_(scan_of(whole)), parts_(scan_) {}

  Tuple elements() {
    Tuple tuple;
    for (const TermId element : parts_.elements) tuple.push_back(copier.copy(element));
    return tuple;
  }

  Tuple load(const Layouts& layouts, std::size_t axis) {
    Tuple tuple;
    for (const Layout& layout : layouts) tuple.push_back(terms.load(piece_place(layout, along[axis])));
    return tuple;
  }

  Tuple scan(const Tuple& elements, ScanKind kind) {
    Term term = scan_;
    term.payload = static_cast<std::uint64_t>(kind);
    for (std::size_t k = 0; k < term.inputs.size(); ++k) {
      term.inputs[k] = k < elements.size() ? elements[k] : copier.copy(term.inputs[k]);
    }
    const TermId added = terms.add(std::move(term));
    Tuple results;
    for (std::size_t k = 0; k < elements.size(); ++k)
      results.push_back(terms.project(added, k, terms[elements[k]].dtype));
    return results;
  }

  Tuple combine(const Tuple& left, const Tuple& right) {
    TermCopier applied(whole_, terms);
    for (std::size_t k = 0; k < left.size(); ++k) {
      applied.replace(parts_.left[k], left[k]);
      applied.replace(parts_.right[k], right[k]);
    }
    Tuple results;
    for (const TermId result : parts_.combined) results.push_back(applied.copy(result));
    return results;
  }

  Stage keep(const Tuple& results, const Layouts& layouts, std::size_t axis) {
    for (std::size_t k = 0; k < results.size(); ++k) terms.store(piece_place(layouts[k], along[axis]), results[k]);
    return finish();
  }

  /// Makes the stores of the whole, given the results of its scan.
  Stage consume(const Tuple& results) {
    for (const TermId projection : whole_.projections(whole_.find(TermKind::scan))) {
      copier.replace(projection, results[whole_[projection].payload]);
    }
    for (const Store& store : whole_.stores) copier.copy(store);
    return finish();
  }

 private:
  Stage finish() {
    terms.stage().reach = std::max(terms.stage().reach, whole_.reach);
    return prune(terms.stage());
  }

  const Stage& whole_;
  const Term& scan_;
  ScanParts parts_;
};

}  // namespace

std::vector<SplitStage> split_scan(const Launch& whole, Fit fit, Temporaries& temporaries) {
  const Stage& stage = whole.stage;
  const ScanKind kind = kind_of(scan_of(stage));
  const Size columns = stage.axes[column_axis].extent;
  const Size pieces = whole.schedule.pieces;
  const auto allocate = [&] {
    Layouts layouts;
    for (const TermId element : ScanParts(scan_of(stage)).elements) {
      layouts.push_back(allocate_partials(whole, stage[element].dtype, temporaries));
    }
    return layouts;
  };

  std::vector<SplitStage> parts;
  const Layouts totals = allocate();
  ScanPart first(stage, fit, columns, pieces);
  parts.push_back({first.keep(first.scan(first.elements(), ScanKind::total), totals, piece_axis), true});

  ScanPart second(stage, fit, pieces, {1});
  const Tuple of_pieces = second.load(totals, column_axis);
  if (kind == ScanKind::total) {
    parts.push_back({second.consume(second.scan(of_pieces, kind))});
    return parts;
  }
  const Layouts before = allocate();
  parts.push_back({second.keep(second.scan(of_pieces, ScanKind::exclusive), before, column_axis)});

  ScanPart third(stage, fit, columns, pieces);
  const Tuple in_piece = third.scan(third.elements(), kind);
  parts.push_back({third.consume(third.combine(third.load(before, piece_axis), in_piece)), true});
  return parts;
}

}  // namespace accy::jit
