// A ledger is a temporary, which a map fills with zeros.
#include "jit/schedule/ledger.hpp"

#include "jit/schedule/sequence.hpp"

namespace accy::jit {

std::vector<Launch> with_ledger(Launch launch, std::int64_t bits, int spacing, const ScheduleContext& context,
                                Temporaries& temporaries) {
  Stage& stage = launch.stage;
  Ledger& ledger = launch.schedule.ledger.value();
  const std::int64_t words = divide_up(bits, Ledger::bits_per_word);
  ledger.record_words = static_cast<int>(words <= 2 ? words : round_up(words, 4));
  ledger.pitch = static_cast<int>(round_up(ledger.record_words, spacing));

  const Size length{Ledger::line_words + launch.groups() * ledger.pitch, false};
  Terms terms(Fit::this_layout);
  const Place place = terms.place(temporaries.allocate(DType::u32, {length}), {terms.new_axis(length)});
  terms.store(place, terms.constant(DType::u32, 0));
  ledger.view = static_cast<std::uint32_t>(stage.views.size());
  stage.views.push_back(terms.stage().views[place.view]);
  stage.reach = std::max(stage.reach, length.value);

  Sequence sequence(context, temporaries);
  sequence.add(terms);
  sequence.add(std::move(launch));
  return sequence.take();
}

}  // namespace accy::jit
