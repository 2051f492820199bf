// The GPU's scatter. The copies of a bin lie side by side, so that threads with different copies use different banks.
#include "jit/skeletons/accumulator.hpp"
#include "jit/skeletons/skeletons.hpp"

namespace accy::jit {
namespace {

class GroupScatter {
 public:
  explicit GroupScatter(Frame& frame)
      : frame_(frame),
        builder_(frame.builder),
        schedule_(frame.schedule),
        direct_(schedule_.scatter.route == Route::direct),
        copies_(schedule_.scatter.copies),
        target_(Accumulator::target(frame)),
        sums_(direct_ ? target_ : Accumulator::bins(frame)),
        run_position_(builder_.local(frame.index(0))),
        run_sum_(builder_.local(builder_.integer({sums_.type()}, 0))) {}

  void build() {
    const Share share = frame_.share();
    const Scope group(frame_, share);
    Scope row = group.at(row_axis, share.row_begin);
    row.hoist(0);
    const Value extent = frame_.size(frame_.stage.stores[0].extent);
    if (!direct_) {
      builder_.for_(frame_.thread(), extent * copies_, schedule_.threads, [&](Value bin) { sums_.clear(bin); });
      builder_.barrier();
    }
    sweep(row, share);
    if (schedule_.scatter.runs) end_run(builder_.integer({}, 1));
    if (direct_) return;

    builder_.barrier();
    builder_.for_(frame_.thread(), extent, schedule_.threads, [&](Value bin) {
      const auto copy = [&](int k) { return sums_.load(bin * copies_ + ((bin + k) & (copies_ - 1))); };
      Value total = copy(0);
      for (int k = 1; k < copies_; ++k) total = total + copy(k);
      deliver_bin(frame_, row, target_, bin, total);
    });
  }

 private:
  void add(Value position, Value value) { sums_.add(position * copies_ + (frame_.thread() & (copies_ - 1)), value); }

  void end_run(Value ends) {
    const Value sum = run_sum_.get();
    builder_.if_(ends & is_nonzero(sum), [&] { add(run_position_.get(), sum); });
  }

  void take(Value position, Value value, Value allowed) {
    if (!schedule_.scatter.runs) {
      return direct_ ? builder_.if_(allowed, [&] { add(position, value); })
                     : add(where(allowed, position, schedule_.tile), value);
    }
    // A value that is left out joins the run as a 0.
    value = where(allowed, value, 0);
    const Value starts = allowed & not_equal(position, run_position_.get());
    end_run(starts);
    run_sum_.set(where(starts, value, run_sum_.get() + value));
    run_position_.set(where(starts, position, run_position_.get()));
  }

  /// All scopes load before any adds. One past the end repeats the last vector, and is not `valid`.
  void take_all(std::vector<Scope>& scopes, const std::vector<Value>& valid) {
    for (Scope& scope : scopes) {
      for (TermId id = 0; id < frame_.stage.terms.size(); ++id) {
        if (frame_.stage[id].kind == TermKind::load && frame_.stage[id].levels == 0) scope.value(id);
      }
    }
    for (std::size_t k = 0; k < scopes.size(); ++k) {
      const Contribution to(frame_, scopes[k]);
      const Value value = Contribution::value(frame_, scopes[k]);
      for (int lane = 0; lane < scopes[k].lanes(); ++lane) {
        take(lane_of(to.position, lane), lane_of(value, lane), lane_of(to.allowed, lane) & valid[k]);
      }
    }
  }

  void sweep(const Scope& row, const Share& share) {
    const int lanes = schedule_.lanes;
    const int stride = schedule_.threads * lanes;
    const Value whole = share.column_end & -lanes;
    builder_.for_(share.column_begin + frame_.thread() * lanes, whole, stride * schedule_.unroll, [&](Value column) {
      std::vector<Scope> scopes;
      std::vector<Value> valid;
      for (int k = 0; k < schedule_.unroll; ++k) {
        const Value first = column + k * stride;
        scopes.push_back(row.over(column_axis, k == 0 ? first : minimum(first, whole - lanes), lanes));
        valid.push_back(k == 0 ? builder_.integer({}, 1) : first < whole);
      }
      take_all(scopes, valid);
    });
    if (lanes == 1) return;
    builder_.for_(whole + frame_.thread(), share.column_end, schedule_.threads, [&](Value column) {
      std::vector<Scope> scopes{row.at(column_axis, column)};
      take_all(scopes, {builder_.integer({}, 1)});
    });
  }

  Frame& frame_;
  kir::Builder& builder_;
  const Schedule& schedule_;
  bool direct_;
  int copies_;
  Accumulator target_;
  Accumulator sums_;
  kir::Local run_position_;
  kir::Local run_sum_;
};

}  // namespace

void build_gpu_scatter(Frame& frame) { GroupScatter(frame).build(); }

}  // namespace accy::jit
